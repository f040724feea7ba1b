#include "toolchain/counts.h"

#include "unit.h"

TEST(adding_merges_by_index)
{
	struct count a[] = {{1, 1}, {5, 2}}, b[] = {{0, 7}, {5, 3}, {9, 1}};
	struct count sum[] = {{0, 7}, {1, 1}, {5, 5}, {9, 1}};
	_cleanup_(counts_deinit) struct counts total = {0};

	assert_int_equal(counts_add(&total, &(struct counts){a, 2, 2}), 0);
	assert_int_equal(counts_add(&total, &(struct counts){b, 3, 3}), 0);
	assert_int_equal(total.count, 4);
	assert_memory_equal(total.items, sum, sizeof(sum));
}

TEST(cancelling_leaves_each_its_excess)
{
	struct count a[] = {{1, 4}, {2, 2}, {3, 1}}, b[] = {{1, 1}, {2, 2}, {3, 6}, {4, 1}};
	struct count left[] = {{1, 3}}, right[] = {{3, 5}, {4, 1}};
	struct counts first = {a, 3, 3}, second = {b, 4, 4};

	counts_cancel(&first, &second);
	assert_int_equal(first.count, 1);
	assert_int_equal(second.count, 2);
	assert_memory_equal(a, left, sizeof(left));
	assert_memory_equal(b, right, sizeof(right));
}

TEST(adding_a_slice_keeps_what_lies_around_it)
{
	struct count a[] = {{1, 1}, {4, 2}, {5, 2}, {9, 1}}, grows[] = {{3, 1}, {4, 1}, {6, 1}};
	struct count shrinks[] = {{3, -1}, {5, -2}}, sum[] = {{1, 1}, {4, 3}, {6, 1}, {9, 1}};
	_cleanup_(counts_deinit) struct counts total = {0};

	assert_int_equal(counts_add(&total, &(struct counts){a, 4, 4}), 0);
	assert_int_equal(counts_add(&total, &(struct counts){grows, 3, 3}), 0);
	assert_int_equal(counts_add(&total, &(struct counts){shrinks, 2, 2}), 0);
	assert_int_equal(total.count, 4);
	assert_memory_equal(total.items, sum, sizeof(sum));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(adding_merges_by_index),
		cmocka_unit_test(adding_a_slice_keeps_what_lies_around_it),
		cmocka_unit_test(cancelling_leaves_each_its_excess),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
