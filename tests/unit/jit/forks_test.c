#include "jit/naming/forks.h"

#include "base/clock.h"
#include "unit.h"

TEST(code_is_dated_after_the_fork_that_it_belongs_to)
{
	static const struct perf_task tasks[] = {
		{.pid = 9, .parent_pid = 7, .time_ns = 5 * NS_PER_S},
		{.pid = 8, .parent_pid = 7, .time_ns = 3 * NS_PER_S},
		{.pid = 9, .parent_pid = 7, .time_ns = NS_PER_S},
		{.pid = 7, .parent_pid = 7, .time_ns = NS_PER_S},
	};
	_cleanup_(forks_deinit) struct forks forks = {0};

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		assert_int_equal(forks_add(&forks, &tasks[i]), 0);
	forks_sort(&forks);
	assert_int_equal(forks_parent(&forks, 8), 7);
	assert_int_equal(forks_parent(&forks, 7), 0);
	assert_int_equal(forks_not_before(&forks, 9, NS_PER_S - 500), NS_PER_S + 1);
	assert_int_equal(forks_not_before(&forks, 9, 5 * NS_PER_S), 5 * NS_PER_S + 1);
	assert_int_equal(forks_not_before(&forks, 9, 3 * NS_PER_S - 1), 3 * NS_PER_S - 1);
	assert_int_equal(forks_not_before(&forks, 7, NS_PER_S - 1), NS_PER_S - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_is_dated_after_the_fork_that_it_belongs_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
