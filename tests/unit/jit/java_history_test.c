#include "runtime/jvmti/history.h"

#include "unit.h"

#define METHOD(start, end) ((struct code_range){start, end, method})
#define STUB(start, end) ((struct code_range){start, end, NULL})

static const char method[] = "any address will do";

TEST(test_code_is_dated_to_when_its_addresses_were_freed)
{
	_cleanup_(history_deinit) struct history history = {.start_ns = 5};

	assert_int_equal(history_add(&history, METHOD(100, 200), 10), 5);
	assert_int_equal(history_add(&history, METHOD(200, 300), 20), 5);
	history_unload(&history, 100, 30);
	history_unload(&history, 200, 40);
	assert_int_equal(history_add(&history, METHOD(120, 140), 50), 31);
	assert_int_equal(history_add(&history, METHOD(100, 120), 60), 31);
	assert_int_equal(history_add(&history, METHOD(150, 250), 70), 41);
	assert_int_equal(history_add(&history, METHOD(290, 400), 80), 41);
}

TEST(test_a_method_that_was_not_unloaded_keeps_its_samples)
{
	_cleanup_(history_deinit) struct history history = {.start_ns = 5};

	history_add(&history, METHOD(100, 200), 10);
	assert_int_equal(history_add(&history, METHOD(100, 150), 20), 21);
	assert_int_equal(history_add(&history, METHOD(150, 200), 30), 21);
}

TEST(test_only_new_code_is_new)
{
	_cleanup_(history_deinit) struct history history = {0};

	history_add(&history, METHOD(100, 200), 10);
	history_add(&history, STUB(320, 340), 20);
	assert_true(history_has(&history, METHOD(100, 200)));
	assert_false(history_has(&history, METHOD(100, 180)));
	assert_false(history_has(&history, (struct code_range){100, 200, "another"}));
	assert_true(history_has(&history, STUB(320, 340)));
	assert_true(history_has(&history, STUB(300, 400)));
	assert_false(history_has(&history, STUB(325, 330)));
	history_unload(&history, 100, 30);
	assert_false(history_has(&history, METHOD(100, 200)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_code_is_dated_to_when_its_addresses_were_freed),
		cmocka_unit_test(test_a_method_that_was_not_unloaded_keeps_its_samples),
		cmocka_unit_test(test_only_new_code_is_new),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
