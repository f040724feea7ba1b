#include "report/coverage.h"

#include "report/gcov_json.h"
#include "report/lcov.h"
#include "unit.h"

TEST(two_toolchains_add_up_in_one_file)
{
	char llvm[] = "SF:/src/a.c\nFN:1,a.c;f\nFN:1,g\nFNDA:2,a.c;f\nFNDA:0,g\nDA:1,2\nDA:2,0\n"
		      "BRDA:1,0,0,-\nend_of_record\nSF:/usr/include/x.h\nDA:1,1\nend_of_record\n";
	char gcc[] = "{\"current_working_directory\": \"/src/build\", \"files\": [{\"file\": "
		     "\"../a.c\", \"functions\": [{\"name\": \"f\", \"start_line\": 1, "
		     "\"execution_count\": 3}], \"lines\": [{\"line_number\": 1, \"count\": 3, "
		     "\"branches\": [{\"count\": 3}]}]}]}\n";
	static const struct source_rules rules;
	_cleanup_(coverage_deinit) struct coverage coverage = {.rules = &rules};
	char written[400] = "";
	FILE *out = fmemopen(written, sizeof(written), "w");
	struct error error;

	assert_int_equal(lcov_read(&coverage, llvm, &error), 0);
	assert_int_equal(gcov_json_read(&coverage, gcc, &error), 0);
	coverage_finish(&coverage);
	assert_int_equal(HASH_COUNT(coverage.files), 1);
	assert_int_equal(coverage.ratios[COVERAGE_FUNCTION].total, 1);
	assert_int_equal(coverage_common_prefix(&coverage), strlen("/src/"));
	lcov_write_file(coverage.files, out);
	fclose(out);
	assert_string_equal(written,
			    "SF:/src/a.c\nFN:1,f\nFN:1,g\nFNDA:5,f\nFNDA:0,g\nFNF:2\nFNH:1\n"
			    "BRDA:1,0,0,-\nBRDA:1,1,0,3\nBRF:2\nBRH:1\n"
			    "DA:1,5\nDA:2,0\nLF:2\nLH:1\nend_of_record\n");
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
		cmocka_unit_test(only_exact_ratios_round_to_the_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
