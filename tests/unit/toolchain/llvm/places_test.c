#include "toolchain/llvm/places.h"

#include "unit.h"

#define SECOND_IN_OUTER 22 /* an offset in TWO_MACROS */

/* clang-format off */
static const uint8_t TWO_MACROS[] = {
	3, 1, 2, 2, 0,		/* the function's file, two macros in a header, no expressions */
	2,
	1, 10, 1, 5, 2,		/* the body */
	0x0c, 2, 3, 0, 8,	/* a use of the outer macro, on line 12 */
	2,
	0x14, 1, 9, 0, 12,	/* which begins with a use of the inner macro */
	1, 0, 14, 0, 20,
	1,
	5, 7, 9, 0, 30,		/* whose code has the second counter */
};
/* clang-format on */

static int find(const uint8_t *bytes, struct llvm_mapping *mapping, struct llvm_places *places)
{
	assert_int_equal(
		llvm_mapping_decode(mapping, cursor_make("", bytes, sizeof(TWO_MACROS)), 2), 0);
	assert_int_equal(llvm_mapping_decode_regions(mapping), 0);
	return llvm_places_find(places, mapping);
}

TEST(a_macro_is_shown_at_its_outermost_use)
{
	_cleanup_(llvm_mapping_deinit) struct llvm_mapping mapping = {0};
	_cleanup_(llvm_places_deinit) struct llvm_places places = {0};
	const uint32_t terms[] = {1, 2, 2, 2, 1}, lines[] = {10, 12, 12, 12, 12};

	assert_int_equal(find(TWO_MACROS, &mapping, &places), 0);
	assert_int_equal(places.count, ARRAY_SIZE(terms));
	for (size_t i = 0; i < ARRAY_SIZE(terms); i++) {
		assert_int_equal(places.items[i].term, terms[i]);
		assert_int_equal(LLVM_LINE(places.items[i].shown_at->start), lines[i]);
		assert_int_equal(places.items[i].ordinal != 0, i > 1);
	}
	assert_int_not_equal(places.items[3].ordinal, places.items[4].ordinal);
}

TEST(macros_that_expand_each_other_are_refused)
{
	_cleanup_(llvm_mapping_deinit) struct llvm_mapping mapping = {0};
	_cleanup_(llvm_places_deinit) struct llvm_places places = {0};
	uint8_t bytes[sizeof(TWO_MACROS)];

	memcpy(bytes, TWO_MACROS, sizeof(bytes));
	bytes[SECOND_IN_OUTER] = 0x04; /* the outer macro expands the function's own file */
	assert_int_equal(find(bytes, &mapping, &places), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_macro_is_shown_at_its_outermost_use),
		cmocka_unit_test(macros_that_expand_each_other_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
