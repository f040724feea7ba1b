#include "toolchain/llvm/values.h"

#include "unit.h"

#define HEAD 0x2000
#define NODE(index) (0x3000 + 24 * (uint64_t)(index))

static const struct llvm_module module = {
	.records.pointer_size = 8,
	.image = {0, 0x8000},
	.heads = {HEAD, 8},
	.nodes = {NODE(0), NODE(300) - NODE(0)},
	.site_kinds = (uint8_t[]){LLVM_VALUE_CALL_TARGET},
	.site_count = 1,
};

/* One list, whose last node points to `last_next`. */
static struct snapshot list_of(uint64_t bias, const struct llvm_value *items, size_t count,
			       uint64_t last_next)
{
	struct snapshot snapshot = {0};

	snapshot_append(&snapshot, HEAD, bias + NODE(0));
	for (size_t i = 0; i < count; i++) {
		snapshot_append(&snapshot, NODE(i), items[i].value);
		snapshot_append(&snapshot, NODE(i) + 8, items[i].count);
		snapshot_append(&snapshot, NODE(i) + 16,
				i + 1 < count ? bias + NODE(i + 1) : last_next);
	}
	return snapshot;
}

/* Returns whether the list was broken. */
static bool add(struct llvm_values *values, uint64_t bias, struct snapshot now,
		const struct snapshot *before)
{
	struct sample sample = {.now = &now, .before = before, .bias = bias};
	bool broken;

	assert_int_equal(llvm_values_add(values, &sample, &broken), 0);
	snapshot_deinit(&now);
	return broken;
}

TEST(targets_sum_across_layouts_and_foreign_ones_do_not_pile_up)
{
	const struct llvm_value expected[] = {{0x1100, 50}, {2, 20}, {1, 10}};
	_cleanup_(llvm_values_deinit) struct llvm_values values = {0};

	assert_int_equal(llvm_values_init(&values, &module), 0);
	for (uint64_t bias = 0x100000; bias <= 0xa00000; bias += 0x100000) {
		struct llvm_value items[] = {
			{bias + 0x1100, 5}, {bias * 16 + 8, 2}, {bias * 16, 1}};

		assert_false(add(&values, bias, list_of(bias, items, 3, 0), NULL));
	}
	assert_int_equal(values.sites[0].count, 3);
	assert_memory_equal(values.sites[0].items, expected, sizeof(expected));
}

TEST(inherited_counts_are_subtracted)
{
	const struct llvm_value earlier[] = {{0x1100, 5}, {0x1200, 9}};
	const struct llvm_value later[] = {{0x1100, 7}, {0x1200, 8}, {0x1300, 1}};
	const struct llvm_value expected[] = {{0x1100, 2}, {0x1300, 1}};
	_cleanup_(snapshot_deinit) struct snapshot before = list_of(0, earlier, 2, 0);
	_cleanup_(llvm_values_deinit) struct llvm_values values = {0};

	assert_int_equal(llvm_values_init(&values, &module), 0);
	assert_false(add(&values, 0, list_of(0, later, 3, 0), &before));
	assert_int_equal(values.sites[0].count, 2);
	assert_memory_equal(values.sites[0].items, expected, sizeof(expected));
}

TEST(loops_and_wild_pointers_end_a_list)
{
	const struct llvm_value items[] = {{0x1100, 1}, {0x1200, 1}};
	_cleanup_(llvm_values_deinit) struct llvm_values values = {0};

	assert_int_equal(llvm_values_init(&values, &module), 0);
	assert_true(add(&values, 0, list_of(0, items, 2, NODE(0)), NULL));
	assert_true(add(&values, 0, list_of(0, items, 2, NODE(300) - 8), NULL));
	assert_int_equal(values.sites[0].count, 2);
	assert_int_equal(values.sites[0].items[0].count, 2);
}

TEST(a_full_site_keeps_the_most_frequent)
{
	struct llvm_value items[LLVM_MAX_VALUES_PER_SITE];
	const struct llvm_value more[] = {{0x1800, 1}, {0x1900, 1000}};
	_cleanup_(llvm_values_deinit) struct llvm_values values = {0};

	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		items[i] = (struct llvm_value){0x1000 + i, 2 + i};
	assert_int_equal(llvm_values_init(&values, &module), 0);
	add(&values, 0, list_of(0, items, ARRAY_SIZE(items), 0), NULL);
	add(&values, 0, list_of(0, more, 2, 0), NULL);
	items[0] = more[1];
	assert_int_equal(values.sites[0].count, ARRAY_SIZE(items));
	assert_memory_equal(values.sites[0].items, items, sizeof(items));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(targets_sum_across_layouts_and_foreign_ones_do_not_pile_up),
		cmocka_unit_test(inherited_counts_are_subtracted),
		cmocka_unit_test(loops_and_wild_pointers_end_a_list),
		cmocka_unit_test(a_full_site_keeps_the_most_frequent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
