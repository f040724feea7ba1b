#include "collect/handovers.h"

#include "unit.h"

static struct module module = {.path = "/bin/program"};
static const struct tracked_module tracked = {.module = &module};

static uint64_t count_missing(const struct handovers *handovers)
{
	_cleanup_(findings_deinit) struct findings findings = {0};

	handovers_report(handovers, &findings);
	return findings.count ? findings.items[0].count : 0;
}

TEST(either_source_may_tell_first)
{
	_cleanup_(handovers_deinit) struct handovers handovers = {0};

	handovers_seen(&handovers, 1, &tracked, NULL);
	assert_int_equal(count_missing(&handovers), 1);
	handovers_received(&handovers, 1);
	handovers_received(&handovers, 2);
	handovers_released(&handovers, 2);
	handovers_seen(&handovers, 2, &tracked, NULL);
	assert_int_equal(count_missing(&handovers), 0);
}

TEST(a_lent_memfd_is_remembered_while_any_region_has_it)
{
	_cleanup_(handovers_deinit) struct handovers handovers = {0};

	handovers_received(&handovers, 1);
	handovers_released(&handovers, 1);
	handovers_received(&handovers, 1);
	handovers_forget_released(&handovers);
	handovers_seen(&handovers, 1, &tracked, NULL);
	assert_int_equal(count_missing(&handovers), 0);
	handovers_released(&handovers, 1);
	handovers_forget_released(&handovers);
	assert_null(handovers.by_inode);
}

TEST(a_loss_names_the_module_and_the_process)
{
	_cleanup_(handovers_deinit) struct handovers handovers = {0};
	_cleanup_(findings_deinit) struct findings findings = {0};
	struct process process = {.pid = 12, .command = {"./worker", 9}};

	handovers_seen(&handovers, 1, &tracked, &process);
	handovers_report(&handovers, &findings);
	assert_true(findings.any_loss);
	assert_string_equal(findings.items[0].cause->id, "other-agent");
	assert_string_equal(findings.items[0].module, "/bin/program");
	assert_string_equal(findings.items[0].processes[0].name, "worker");
}

TEST(many_missing_are_all_counted_and_not_all_kept)
{
	_cleanup_(handovers_deinit) struct handovers handovers = {0};

	for (uint64_t inode = 1; inode <= 20000; inode++)
		handovers_seen(&handovers, inode, &tracked, NULL);
	assert_int_equal(count_missing(&handovers), 20000);
	assert_in_range(handovers.missing_count, 1, 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(either_source_may_tell_first),
		cmocka_unit_test(a_lent_memfd_is_remembered_while_any_region_has_it),
		cmocka_unit_test(a_loss_names_the_module_and_the_process),
		cmocka_unit_test(many_missing_are_all_counted_and_not_all_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
