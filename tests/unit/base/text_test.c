#include "base/text.h"

#include "unit.h"

TEST(bad_utf8_and_controls_are_replaced)
{
	char json[] = "a\n\xc3\xa9\xff\xc0\x80\xed\xa0\x80\xe2";
	char terminal[] = "\033[1m\xc2\x9b\xc3\xa9";

	text_make_utf8(json);
	assert_string_equal(json, "a\n\xc3\xa9???????");
	text_make_printable(terminal);
	assert_string_equal(terminal, "?[1m??\xc3\xa9");
}

TEST(numbers_are_parsed_whole)
{
	uint64_t value = 1;

	assert_int_equal(text_to_u64("12x", 100, &value), -EINVAL);
	assert_int_equal(text_to_u64("-1", UINT64_MAX, &value), -EINVAL);
	assert_int_equal(text_to_u64("101", 100, &value), -EINVAL);
	assert_int_equal(value, 1);
	assert_int_equal(text_to_u64("100", 100, &value), 0);
	assert_int_equal(value, 100);
}

TEST(words_are_quoted_only_when_needed)
{
	_cleanup_free_ char *plain = text_shell_quote("out/a.b");
	_cleanup_free_ char *odd = text_shell_quote("it's $x");

	assert_string_equal(plain, "out/a.b");
	assert_string_equal(odd, "'it'\\''s $x'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_utf8_and_controls_are_replaced),
		cmocka_unit_test(numbers_are_parsed_whole),
		cmocka_unit_test(words_are_quoted_only_when_needed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
