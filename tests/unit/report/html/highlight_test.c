#include "report/html/highlight.h"

#include <string.h>

#include "report/html/source_text.h"
#include "unit.h"

/* `expected` has a letter for the style of each byte of `text`. */
static void assert_styles(const char *path, const char *text, const char *expected)
{
	static const char LETTERS[] = {
		[SYNTAX_PLAIN] = '.',	  [SYNTAX_COMMENT] = 'c', [SYNTAX_KEYWORD] = 'k',
		[SYNTAX_TYPE] = 't',	  [SYNTAX_STRING] = 's',  [SYNTAX_NUMBER] = 'n',
		[SYNTAX_DIRECTIVE] = 'd',
	};
	_cleanup_(source_text_deinit) struct source_text source = {0};
	char found[64] = "";

	buffer_bytes(&source.bytes, text, strlen(text) + 1);
	source.bytes.size--;
	assert_int_equal(source_text_split(&source, path), 0);
	for (size_t i = 0; i < source.bytes.size; i++)
		found[i] = LETTERS[source.styles[i]];
	assert_string_equal(found, expected);
}

TEST(c_has_its_tokens)
{
	assert_styles("a.c", "if (x1) return 0x1f;", "kk......kkkkkk.nnnn.");
	assert_styles("a.c", "int new = 1.5e3f;", "ttt.......nnnnnn.");
	assert_styles("a.c", " # include <a/if>\na<b>c", ".ddddddddd.ssssss......");
	assert_styles("a.c", "#define S(x) #x", "ddddddd........");
}

TEST(quotes_and_slashes_hide_each_other)
{
	assert_styles("a.c", "\"/*\\\"\" if '\"' if", "ssssss.kk.sss.kk");
	assert_styles("a.c", "/* \" /* */ if // '\nif", "cccccccccc.kk.cccc.kk");
	assert_styles("a.c", "#error don't\nif", "dddddd....ss.kk");
	assert_styles("a.c", "'\\\\' if", "ssss.kk");
}

TEST(a_backslash_joins_lines_in_c_only)
{
	assert_styles("a.c", "//\\\nif\nif", "ccc.cc.kk");
	assert_styles("a.c", "//\\\r\nif\r\nif", "ccc..cc..kk");
	assert_styles("a.c", "\"a\\\r\nb\" if", "sss..ss.kk");
	assert_styles("a.rs", "//\\\nif", "ccc.kk");
}

TEST(cpp_has_raw_strings_and_separators)
{
	assert_styles("a.cc", "R\"x()\"\n)x\" new", "ssssss.sss.kkk");
	assert_styles("a.hpp", "1'000 + 'a'", "nnnnn...sss");
	assert_styles("a.cc", "BAR\"(\" if", "...sss.kk");
}

TEST(rust_has_lifetimes_nested_comments_and_raw_strings)
{
	assert_styles("a.rs", "&'a str, 'b', '\\''", ".tt.ttt..sss..ssss");
	assert_styles("a.rs", "/* /* */ */ fn", "ccccccccccc.kk");
	assert_styles("a.rs", "r#\"\\\"\"# \"\n\" fn", "sssssss.s.s.kk");
	assert_styles("a.rs", "#[test] vec![0..9] a!=b", "dddddd..dddd.n..n......");
}

TEST(a_token_may_be_cut_short)
{
	assert_styles("a.c", "/* a", "cccc");
	assert_styles("a.c", "\"a\\", "sss");
	assert_styles("a.cc", "R\"x(a)", "ssssss");
	assert_styles("a.rs", "r##\"a\"#", "sssssss");
	assert_styles("a.rs", "'", "s");
}

TEST(a_byte_order_mark_hides_no_directive)
{
	assert_styles("a.y", "\xef\xbb\xbf#if 0", "...ddd.n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(c_has_its_tokens),
		cmocka_unit_test(quotes_and_slashes_hide_each_other),
		cmocka_unit_test(a_backslash_joins_lines_in_c_only),
		cmocka_unit_test(cpp_has_raw_strings_and_separators),
		cmocka_unit_test(rust_has_lifetimes_nested_comments_and_raw_strings),
		cmocka_unit_test(a_token_may_be_cut_short),
		cmocka_unit_test(a_byte_order_mark_hides_no_directive),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
