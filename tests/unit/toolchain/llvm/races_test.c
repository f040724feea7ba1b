#include "toolchain/llvm/races.h"

#include "toolchain/llvm/shapes.h"
#include "unit.h"

#define COUNTERS(...) ((uint64_t[SHAPE_COUNTERS]){__VA_ARGS__})
#define SHOWN(...) ((int64_t[SHAPE_MAX_PLACES]){__VA_ARGS__})

/* With `expected` NULL, the function must not be taken to have raced. */
static void check_in(const struct llvm_module *module, const char *text, const uint64_t *counters,
		     const int64_t *expected)
{
	_cleanup_(shape_deinit) struct shape shape;
	int64_t derived[SHAPE_MAX_PLACES] = {0}, counts[SHAPE_MAX_PLACES] = {0};

	shape_init(&shape, text, counters);
	for (size_t i = 0; i < shape.places.count; i++)
		counts[i] = derived[i] = (int64_t)shape.terms[shape.places.items[i].term];
	assert_int_equal(
		llvm_races_settle(module, &shape.mapping, &shape.places, shape.terms, counts),
		expected != NULL);
	assert_memory_equal(counts, expected ? expected : derived, sizeof(counts));
}

static void check(const char *text, const uint64_t *counters, const int64_t *expected)
{
	check_in(&(struct llvm_module){0}, text, counters, expected);
}

static const char TWO_IFS[] = "a b a-b c a-c";

TEST(a_difference_within_the_noise_shows_nothing)
{
	check(TWO_IFS, COUNTERS(70000, 74000, 66000), SHOWN(70000, 74000, 0, 66000, 0));
}

TEST(a_difference_far_from_its_counters_or_from_the_noise_stays)
{
	check(TWO_IFS, COUNTERS(70000, 74000, 5), SHOWN(70000, 74000, 0, 5, 69995));
	check(TWO_IFS, COUNTERS(70000, 70100, 60000), SHOWN(70000, 70100, 0, 60000, 10000));
}

TEST(a_counter_inside_a_region_proves_that_it_ran)
{
	check("a b a-b c a-c { d }", COUNTERS(70000, 74000, 66000, 3),
	      SHOWN(70000, 74000, 0, 66000, 3, 3));
	check("a b a-b { d } c a-c", COUNTERS(70000, 74000, 66000, 3),
	      SHOWN(70000, 74000, 1, 3, 66000, 0));
	check("a b a-b c a-c d", COUNTERS(70000, 74000, 66000, 3),
	      SHOWN(70000, 74000, 0, 66000, 0, 3));
}

TEST(negatives_with_another_explanation_are_no_race)
{
	/* A few missing stacks; every call returned twice; clang's `try`; rustc. */
	check(TWO_IFS, COUNTERS(70000, 70099, 69000), NULL);
	check(TWO_IFS, COUNTERS(70000, 140000, 69000), NULL);
	check("a b a+d-b c a-c", COUNTERS(70000, 74000, 66000, 0), NULL);
	check_in(&(struct llvm_module){.is_rustc = true}, TWO_IFS, COUNTERS(70000, 74000, 66000),
		 NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_difference_within_the_noise_shows_nothing),
		cmocka_unit_test(a_difference_far_from_its_counters_or_from_the_noise_stays),
		cmocka_unit_test(a_counter_inside_a_region_proves_that_it_ran),
		cmocka_unit_test(negatives_with_another_explanation_are_no_race),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
