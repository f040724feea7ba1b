#include "report/coverage.h"

#include "report/export/lcov.h"
#include "unit.h"

static void add(struct coverage_file *file, enum coverage_kind kind, uint32_t toolchain,
		struct coverage_item item)
{
	assert_int_equal(coverage_add(file, kind, &item, toolchain), 0);
}

static void assert_tracefile(struct coverage *coverage, const char *expected)
{
	char written[400] = "";
	FILE *out = fmemopen(written, sizeof(written), "w");

	coverage_finish(coverage);
	lcov_write(&(struct export_input){.options = &(struct report_options){0},
					  .coverage = coverage},
		   out);
	fclose(out);
	assert_string_equal(written, expected);
}

#define ITEM(...) ((struct coverage_item){__VA_ARGS__})

TEST(two_toolchains_add_up_in_one_file)
{
	_cleanup_(coverage_deinit) struct coverage coverage = {0};
	struct coverage_file *file = coverage_get_file(&coverage, "/src/a.c");

	coverage_get_file(&coverage, "/other/without-lines.h");
	add(file, COVERAGE_FUNCTION, 0, ITEM(.line = 1, .name = "g"));
	add(file, COVERAGE_FUNCTION, 0, ITEM(.line = 2, .name = "f", .count = 2));
	add(file, COVERAGE_FUNCTION, 1, ITEM(.line = 1, .name = "f", .count = 3));
	add(file, COVERAGE_LINE, 0, ITEM(.line = 2));
	add(file, COVERAGE_LINE, 0, ITEM(.line = 1, .count = 2));
	add(file, COVERAGE_LINE, 1, ITEM(.line = 1, .count = 3));
	add(file, COVERAGE_BRANCH, 1, ITEM(.line = 1, .reached = true, .count = 3));
	add(file, COVERAGE_BRANCH, 0, ITEM(.line = 1));
	assert_tracefile(&coverage,
			 "SF:/src/a.c\nFN:1,f\nFN:1,g\nFNDA:5,f\nFNDA:0,g\nFNF:2\nFNH:1\n"
			 "BRDA:1,0,0,-\nBRDA:1,1,0,3\nBRF:2\nBRH:1\n"
			 "DA:1,5\nDA:2,0\nLF:2\nLH:1\nend_of_record\n");
	assert_int_equal(coverage.ratios[COVERAGE_FUNCTION].total, 1);
	assert_int_equal(coverage_common_prefix(&coverage), strlen("/src/"));
}

TEST(branches_at_one_place_add_up_and_sums_do_not_wrap)
{
	_cleanup_(coverage_deinit) struct coverage coverage = {0};
	struct coverage_file *file = coverage_get_file(&coverage, "/a.c");

	for (uint32_t i = 0; i < 1000; i++) {
		add(file, COVERAGE_LINE, 0, ITEM(.line = 7, .count = UINT64_MAX / 2));
		add(file, COVERAGE_BRANCH, 0,
		    ITEM(.line = 7, .column = 9 - i % 4 / 2, .outcome = i % 2, .reached = true,
			 .count = i % 4));
	}
	assert_in_range(file->lists[COVERAGE_BRANCH].capacity, 4, 64);
	assert_tracefile(
		&coverage,
		"SF:/a.c\nFNF:0\nFNH:0\n"
		"BRDA:7,0,0,500\nBRDA:7,0,1,750\nBRDA:7,1,2,0\nBRDA:7,1,3,250\nBRF:4\nBRH:3\n"
		"DA:7,18446744073709551615\nLF:1\nLH:1\nend_of_record\n");
}

TEST(only_exact_ratios_round_to_the_ends)
{
	assert_int_equal(coverage_permille((struct coverage_ratio){99999, 100000}), 999);
	assert_int_equal(coverage_permille((struct coverage_ratio){1, 100000}), 1);
	assert_int_equal(coverage_permille((struct coverage_ratio){2, 3}), 667);
	assert_int_equal(coverage_permille((struct coverage_ratio){3, 3}), 1000);
	assert_int_equal(coverage_permille((struct coverage_ratio){0, 0}), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_toolchains_add_up_in_one_file),
		cmocka_unit_test(branches_at_one_place_add_up_and_sums_do_not_wrap),
		cmocka_unit_test(only_exact_ratios_round_to_the_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
