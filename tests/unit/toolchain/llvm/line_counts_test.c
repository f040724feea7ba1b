#include "toolchain/llvm/line_counts.h"

#include "unit.h"

#define NO_CODE UINT64_MAX
#define LINES 8
#define REGION(kind, line, column, end_line, end_column, count)                                    \
	{                                                                                          \
		llvm_position(line, column), llvm_position(end_line, end_column), count,           \
			LLVM_REGION_##kind                                                         \
	}

static int add_line(struct coverage_sink *sink _unused_, void *file,
		    enum coverage_kind kind _unused_, const struct coverage_item *item)
{
	uint64_t *counts = file;

	assert_in_range(item->line, 1, LINES);
	assert_int_equal(counts[item->line - 1], NO_CODE);
	counts[item->line - 1] = item->count;
	return 0;
}

/* Adds the regions `repeats` times over, and fills in the counts of the lines from 1 on. */
static int count_lines(const struct llvm_counted_region *regions, size_t count, size_t repeats,
		       uint64_t counts[LINES])
{
	_cleanup_(llvm_line_counts_deinit) struct llvm_line_counts lines = {0};
	struct coverage_sink sink = {.add_item = add_line};
	uint64_t lines_left = LINES;

	memset(counts, 0xff, LINES * sizeof(*counts));
	for (size_t i = 0; i < count * repeats; i++)
		assert_int_equal(llvm_line_counts_add(&lines, regions[i % count]), 0);
	assert_in_range(lines.capacity, 1, 1 << 18);
	return llvm_line_counts_emit(
		&lines, &(struct llvm_line_output){&sink, counts, UINT64_MAX, &lines_left});
}

TEST(a_line_has_the_largest_count_that_starts_on_it_or_reaches_it)
{
	const struct llvm_counted_region regions[] = {
		REGION(CODE, 2, 9, 4, 2, 0),	REGION(CODE, 1, 1, 7, 2, 5),
		REGION(GAP, 4, 2, 5, 3, 1),	REGION(CODE, 5, 3, 5, 9, 3),
		REGION(SKIPPED, 6, 1, 6, 9, 0),
	};
	uint64_t counts[LINES];

	assert_int_equal(count_lines(regions, ARRAY_SIZE(regions), 1, counts), 0);
	assert_memory_equal(counts, ((uint64_t[]){5, 5, 0, 0, 3, NO_CODE, 5, NO_CODE}),
			    sizeof(counts));
}

TEST(equal_regions_of_one_kind_add_up_in_bounded_memory)
{
	const struct llvm_counted_region regions[] = {
		REGION(EXPANSION, 1, 1, 1, 9, 7),
		REGION(CODE, 1, 1, 1, 9, 2),
		REGION(CODE, 2, 1, 2, 9, INT64_MAX),
	};
	uint64_t counts[LINES];

	assert_int_equal(count_lines(regions, ARRAY_SIZE(regions), 100000, counts), 0);
	assert_int_equal(counts[0], 200000);
	assert_int_equal(counts[1], UINT64_MAX);
}

TEST(changes_add_up_down_their_own_region_only)
{
	const struct llvm_counted_region regions[] = {REGION(CODE, 1, 1, 8, 2, 5),
						      REGION(CODE, 3, 9, 5, 2, 2)};
	const struct llvm_line_change changes[] = {
		{REGION(CODE, 1, 1, 8, 2, -9), 8},
		{REGION(CODE, 1, 1, 8, 2, -1), 4},
		{REGION(CODE, 3, 9, 5, 2, 1), 5},
		{REGION(CODE, 1, 1, 8, 2, -1), 2},
	};
	_cleanup_(llvm_line_counts_deinit) struct llvm_line_counts lines = {0};
	struct coverage_sink sink = {.add_item = add_line};
	uint64_t counts[LINES], lines_left = LINES;

	memset(counts, 0xff, sizeof(counts));
	for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
		assert_int_equal(llvm_line_counts_add(&lines, regions[i]), 0);
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		assert_int_equal(llvm_line_counts_change(&lines, changes[i]), 0);
	assert_int_equal(
		llvm_line_counts_emit(
			&lines, &(struct llvm_line_output){&sink, counts, UINT64_MAX, &lines_left}),
		0);
	assert_memory_equal(counts, ((uint64_t[]){5, 4, 4, 2, 3, 3, 3, 0}), sizeof(counts));
}

TEST(a_region_of_four_billion_lines_is_refused)
{
	const struct llvm_counted_region region = REGION(CODE, 1, 1, UINT32_MAX, 1, 1);
	uint64_t counts[LINES];

	assert_int_equal(count_lines(&region, 1, 1, counts), -EFBIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_has_the_largest_count_that_starts_on_it_or_reaches_it),
		cmocka_unit_test(equal_regions_of_one_kind_add_up_in_bounded_memory),
		cmocka_unit_test(changes_add_up_down_their_own_region_only),
		cmocka_unit_test(a_region_of_four_billion_lines_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
