#include "toolchain/llvm/mender.h"

#include "if_else.h"
#include "unit.h"

#define PAIR(a, b) ((uint64_t[]){a, b})

static void check(const uint8_t *bytes, size_t size, enum llvm_mend_goal goal, uint64_t *counters,
		  const uint64_t *history, const uint64_t *expected)
{
	_cleanup_(llvm_mender_deinit) struct llvm_mender mender = {0};
	bool changes = memcmp(counters, expected, 2 * sizeof(*counters)) != 0;

	assert_int_equal(llvm_mapping_decode(&mender.mapping, cursor_make("test", bytes, size), 2),
			 0);
	assert_int_equal(llvm_mender_run(&mender, counters, history, goal), changes);
	assert_memory_equal(counters, expected, 2 * sizeof(*counters));
}

#define CHECK(bytes, goal, ...) check(bytes, sizeof(bytes), LLVM_MEND_##goal, __VA_ARGS__)

TEST(sound_counters_are_left_alone)
{
	CHECK(IF_ELSE, ZEROS_TOO, PAIR(5, 5), NULL, PAIR(5, 5));
	CHECK(IF_ELSE, ZEROS_TOO, PAIR(5, 2), PAIR(50, 2), PAIR(5, 2));
}

TEST(a_negative_region_is_raised_to_zero)
{
	CHECK(IF_ELSE, NEGATIVES, PAIR(0, 3), PAIR(9, 3), PAIR(3, 3));
}

TEST(a_region_that_only_a_child_ran_is_raised_to_one)
{
	CHECK(IF_ELSE, NEGATIVES, PAIR(1, 1), PAIR(8, 1), PAIR(1, 1));
	CHECK(IF_ELSE, ZEROS_TOO, PAIR(1, 1), PAIR(8, 1), PAIR(2, 1));
}

TEST(code_that_never_ran_is_not_made_to_look_run)
{
	/* c0 + c1 - c2, where raising c1 alone would change fewer regions. */
	const uint8_t bytes[] = {1, 0, 2, 7, 9, 1, 5, 4, 2, 1, 1, 0, 2, 1,
				 1, 1, 0, 2, 1, 1, 1, 0, 2, 5, 1, 1, 0, 2};
	_cleanup_(llvm_mender_deinit) struct llvm_mender mender = {0};
	uint64_t counters[] = {0, 0, 1}, history[] = {1, 0, 1};

	llvm_mapping_decode(&mender.mapping, cursor_make("test", bytes, sizeof(bytes)), 3);
	assert_int_equal(llvm_mender_run(&mender, counters, history, LLVM_MEND_NEGATIVES), 1);
	assert_memory_equal(counters, history, sizeof(history));
}

TEST(floors_that_cannot_all_be_met_end_without_a_negative)
{
	/* c0 - c1 and c1 - c0 */
	const uint8_t bytes[] = {1, 0, 2, 1, 5, 5, 1, 2, 2, 1, 1, 0, 2, 6, 1, 1, 0, 2};

	CHECK(bytes, ZEROS_TOO, PAIR(4, 1), NULL, PAIR(4, 4));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sound_counters_are_left_alone),
		cmocka_unit_test(a_negative_region_is_raised_to_zero),
		cmocka_unit_test(a_region_that_only_a_child_ran_is_raised_to_one),
		cmocka_unit_test(code_that_never_ran_is_not_made_to_look_run),
		cmocka_unit_test(floors_that_cannot_all_be_met_end_without_a_negative),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
