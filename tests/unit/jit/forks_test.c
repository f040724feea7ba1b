#include "jit/naming/forks.h"

#include "unit.h"

TEST(a_pid_that_is_used_twice_has_the_fork_for_its_time)
{
	static const struct perf_task tasks[] = {
		{.pid = 9, .parent_pid = 8, .time_ns = 50},
		{.pid = 8, .parent_pid = 7, .time_ns = 30},
		{.pid = 9, .parent_pid = 7, .time_ns = 10},
		{.pid = 7, .parent_pid = 7, .time_ns = 10},
	};
	_cleanup_(forks_deinit) struct forks forks = {0};

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		assert_int_equal(forks_add(&forks, &tasks[i]), 0);
	forks_sort(&forks);
	assert_null(forks_find(&forks, 7, 99));
	assert_null(forks_find(&forks, 9, 9));
	assert_int_equal(forks_find(&forks, 9, 49)->parent_pid, 7);
	assert_int_equal(forks_find(&forks, 9, 50)->parent_pid, 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pid_that_is_used_twice_has_the_fork_for_its_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
