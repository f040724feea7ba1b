#include "toolchain/llvm/mender.h"

#include "toolchain/llvm/shapes.h"
#include "unit.h"

#define COUNTERS(...) ((uint64_t[SHAPE_COUNTERS]){__VA_ARGS__})
/* The true count of each place. */
#define TRUTH(...) ((int64_t[SHAPE_MAX_PLACES]){__VA_ARGS__})

static void check_adjusted(const struct shape *shape, const uint64_t *counted,
			   const struct counts *adjustments, const uint64_t *expected)
{
	uint64_t counters[SHAPE_COUNTERS], work_left = 100000;

	memcpy(counters, counted, sizeof(counters));
	assert_int_equal(llvm_mender_run(&shape->mapping, &shape->places,
					 adjustments_of(adjustments, 0), counters, &work_left),
			 memcmp(counted, expected, sizeof(counters)) != 0);
	assert_memory_equal(counters, expected, sizeof(counters));
}

/* Mends with the adjustments that give `truth`. */
static void check(const char *text, const uint64_t *counted, const int64_t *truth,
		  const uint64_t *expected)
{
	_cleanup_(shape_deinit) struct shape shape;
	_cleanup_(counts_deinit) struct counts adjustments = {0};

	shape_init(&shape, text, counted);
	for (size_t i = 0; i < shape.places.count; i++)
		counts_append(&adjustments, llvm_adjustment_index(0, i, 0),
			      truth[i] - shape.terms[shape.places.items[i].term]);
	check_adjusted(&shape, counted, &adjustments, expected);
}

/* if (a) B; else ELSE; if (!fork()) C, which exits; AFTER; */
static const char SPAWN[] = "a b a-b c a-c";

TEST(counters_that_lose_nothing_are_left_alone)
{
	check(SPAWN, COUNTERS(5, 2, 1), TRUTH(5, 2, 3, 1, 5), COUNTERS(5, 2, 1));
	/* A kill leaves code that never ran positive, and only lowering could help that. */
	check(SPAWN, COUNTERS(1, 1, 0), TRUTH(1, 1, 0, 0, 0), COUNTERS(1, 1, 0));
}

TEST(a_lost_line_is_raised_to_one_along_the_path_that_was_taken)
{
	check(SPAWN, COUNTERS(20, 20, 20), TRUTH(20, 20, 0, 20, 20), COUNTERS(21, 21, 20));
	check(SPAWN, COUNTERS(20, 0, 20), TRUTH(20, 0, 20, 20, 20), COUNTERS(21, 0, 20));
}

TEST(a_negative_that_never_ran_is_raised_to_zero)
{
	check(SPAWN, COUNTERS(1, 1, 4), TRUTH(1, 1, 0, 4, 0), COUNTERS(4, 4, 4));
}

TEST(the_smallest_raise_wins)
{
	/* Raising `a` would take `b` with it. */
	check("a b a-b c d a+d-c", COUNTERS(1, 1, 5, 1), TRUTH(1, 1, 0, 5, 1, 1),
	      COUNTERS(1, 1, 5, 5));
}

TEST(a_counter_that_never_counted_is_not_raised)
{
	check("a b a+b-c a-d d", COUNTERS(1, 0, 2, 1), TRUTH(1, 0, 1, 0, 1), COUNTERS(3, 0, 2, 3));
	check("a a+b-c a-d d", COUNTERS(1, 0, 2, 1), TRUTH(1, 1, 0, 1), COUNTERS(3, 0, 2, 3));
}

/* The parent is killed after its forks, and before an `if` of which `d` is the `then`. */
static const char KILLED_BEFORE_IF[] = "a c a-c d a-c-d";

TEST(to_save_a_line_as_little_as_possible_is_invented)
{
	check(KILLED_BEFORE_IF, COUNTERS(1, 0, 3, 0), TRUTH(1, 3, 1, 0, 0), COUNTERS(4, 0, 3, 0));
	/* The `else` has two regions, and the `then` one. */
	check("a c a-c d a-c-d a-c-d", COUNTERS(1, 0, 3, 0), TRUTH(1, 3, 1, 0, 0, 0),
	      COUNTERS(4, 0, 3, 1));
}

TEST(nothing_is_invented_to_save_a_branch)
{
	_cleanup_(shape_deinit) struct shape shape;
	struct count items[] = {{llvm_adjustment_index(0, 2, 0), 3},
				{llvm_adjustment_index(0, 4, 0), 2}};

	shape_init(&shape, KILLED_BEFORE_IF, COUNTERS(1, 0, 3, 0));
	shape.mapping.regions[2].kind = LLVM_REGION_FALSE;
	check_adjusted(&shape, COUNTERS(1, 0, 3, 0), &(struct counts){items, 2, 2},
		       COUNTERS(3, 0, 3, 0));
}

TEST(a_negative_that_no_open_call_explains_is_left)
{
	check(SPAWN, COUNTERS(7000, 9000, 1), TRUTH(7000, 9000, -2000, 1, 7000),
	      COUNTERS(7000, 9000, 1));
}

TEST(a_region_has_run_if_any_of_its_lines_has)
{
	_cleanup_(shape_deinit) struct shape shape;
	struct count items[] = {{llvm_adjustment_index(0, 2, 0), 1},
				{llvm_adjustment_index(0, 2, 3), -1}};

	shape_init(&shape, "a b a-b", COUNTERS(1, 1));
	check_adjusted(&shape, COUNTERS(1, 1), &(struct counts){items, 2, 2}, COUNTERS(2, 1));
	items[0].index = llvm_adjustment_index(0, 2, 1);
	check_adjusted(&shape, COUNTERS(1, 1), &(struct counts){items, 2, 2}, COUNTERS(2, 1));
}

TEST(running_out_of_work_changes_nothing)
{
	_cleanup_(shape_deinit) struct shape shape;
	struct count item = {llvm_adjustment_index(0, 4, 0), 20};
	int r = -E2BIG;

	shape_init(&shape, SPAWN, COUNTERS(20, 20, 20));
	for (uint64_t limit = 0; r == -E2BIG; limit++) {
		uint64_t *counters = COUNTERS(20, 20, 20), work_left = limit;

		r = llvm_mender_run(&shape.mapping, &shape.places,
				    (struct count_range){&item, &item + 1}, counters, &work_left);
		assert_int_equal(counters[0], r == 1 ? 21 : 20);
		assert_int_equal(counters[1], counters[0]);
	}
	assert_int_equal(r, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counters_that_lose_nothing_are_left_alone),
		cmocka_unit_test(a_lost_line_is_raised_to_one_along_the_path_that_was_taken),
		cmocka_unit_test(a_negative_that_never_ran_is_raised_to_zero),
		cmocka_unit_test(the_smallest_raise_wins),
		cmocka_unit_test(a_counter_that_never_counted_is_not_raised),
		cmocka_unit_test(to_save_a_line_as_little_as_possible_is_invented),
		cmocka_unit_test(nothing_is_invented_to_save_a_branch),
		cmocka_unit_test(a_negative_that_no_open_call_explains_is_left),
		cmocka_unit_test(a_region_has_run_if_any_of_its_lines_has),
		cmocka_unit_test(running_out_of_work_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
