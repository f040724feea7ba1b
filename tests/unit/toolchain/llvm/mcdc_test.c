#include "toolchain/llvm/mcdc.h"

#include "unit.h"

#define BITMAP_INDEX 5 /* offsets in AND_OR */
#define AFTER_B_TRUE 25

/* clang-format off */
/* The mapping of `(a && b) || c`. A condition has its number, and the next if true and if false. */
static const uint8_t AND_OR[] = {
	1, 0, 0, 4,			/* one file, no expressions, four regions */
	0x28, 5, 3, 1, 1, 0, 14,	/* the decision, whose five paths end at bit 5 */
	0x30, 1, 5, 1, 3, 2, 0, 2, 0, 3,
	0x30, 1, 5, 3, 0, 2, 0, 5, 0, 8,
	0x30, 1, 5, 2, 0, 0, 0, 13, 0, 14,
};
/* clang-format on */

/* Returns a bit for each covered condition, by its number less one; or a negative errno. */
static int evaluate(const uint8_t *bytes, bool by_mask, uint8_t bitmap, uint64_t work)
{
	_cleanup_(llvm_mapping_deinit) struct llvm_mapping mapping = {0};
	_cleanup_(llvm_places_deinit) struct llvm_places places = {0};
	_cleanup_(llvm_mcdc_deinit) struct llvm_mcdc mcdc = {.numbers_paths_by_mask = by_mask,
							     .work_left = work};
	int covered = 0;

	assert_int_equal(llvm_mapping_decode(&mapping, cursor_make("", bytes, sizeof(AND_OR)), 2),
			 0);
	assert_int_equal(llvm_mapping_decode_regions(&mapping), 0);
	assert_int_equal(llvm_places_find(&places, &mapping), 0);

	int r = llvm_mcdc_evaluate(&mcdc, &places, &(struct buffer){.data = &bitmap, .size = 1});

	if (r < 0)
		return r;
	assert_int_equal(mcdc.count, 3);
	for (size_t i = 0; i < mcdc.count; i++)
		covered |= mcdc.conditions[i].is_covered << i;
	return covered;
}

enum {
	A = 1,
	C = 2,
	B = 4
};

/* The paths are: 0 for F-F, 1 for TFF, 2 for F-T, 3 for TFT, and 4 for TT-. */
TEST(paths_by_number)
{
	assert_int_equal(evaluate(AND_OR, false, 0, 1000), 0);
	assert_int_equal(evaluate(AND_OR, false, 1 << 0 | 1 << 4, 1000), A);
	assert_int_equal(evaluate(AND_OR, false, 1 << 1 | 1 << 4, 1000), B);
	assert_int_equal(evaluate(AND_OR, false, 1 << 0 | 1 << 2, 1000), C);
	assert_int_equal(evaluate(AND_OR, false, 1 << 0 | 1 << 3, 1000), 0);
	assert_int_equal(evaluate(AND_OR, false, 0x1f, 1000), A | B | C);
}

TEST(paths_by_mask_as_in_llvm_18)
{
	uint8_t bytes[sizeof(AND_OR)];

	memcpy(bytes, AND_OR, sizeof(bytes));
	bytes[BITMAP_INDEX] = 0;
	assert_int_equal(evaluate(bytes, true, 1 << 0 | 1 << (A | B), 1000), A);
	assert_int_equal(evaluate(bytes, true, 1 << A | 1 << (A | B), 1000), B);
	assert_int_equal(evaluate(bytes, true, 1 << 0 | 1 << C, 1000), C);
	assert_int_equal(evaluate(bytes, true, 1 << 0 | 1 << (A | C), 1000), 0);
}

TEST(circles_and_too_much_work_are_refused)
{
	uint8_t bytes[sizeof(AND_OR)];

	memcpy(bytes, AND_OR, sizeof(bytes));
	bytes[AFTER_B_TRUE] = 3;
	assert_int_equal(evaluate(bytes, false, 0xff, 1000), -EBADMSG);
	assert_int_equal(evaluate(bytes, true, 0xff, 1000), -EBADMSG);
	assert_int_equal(evaluate(AND_OR, false, 0xff, 20), -E2BIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_by_number),
		cmocka_unit_test(paths_by_mask_as_in_llvm_18),
		cmocka_unit_test(circles_and_too_much_work_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
