#include "jit/flame/boxes.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "unit.h"

static const struct label *label_of(struct call_tree *tree, size_t number, int length)
{
	char name[LABEL_MAX_BYTES];

	snprintf(name, sizeof(name), "%0*zu", length, number);
	return call_tree_label(tree, LABEL_NATIVE, name, "");
}

TEST(rare_stacks_are_dropped_and_the_totals_stay)
{
	_cleanup_(call_tree_deinit) struct call_tree tree = {0};
	_cleanup_(boxes_deinit) struct boxes boxes = {0};
	const struct label *event = call_tree_label(&tree, LABEL_EVENT, "event", "");
	const struct label *hot[] = {call_tree_label(&tree, LABEL_JIT, "hot", ""), event};
	const struct label *rare[100];
	const size_t count = CALL_TREE_MAX_NODES / (ARRAY_SIZE(rare) - 1) + 200;

	rare[ARRAY_SIZE(rare) - 1] = event;
	for (size_t i = 0; i < count; i++) {
		rare[0] = label_of(&tree, i, 1);
		for (size_t depth = 1; depth < ARRAY_SIZE(rare) - 1; depth++)
			rare[depth] = rare[0];
		assert_int_equal(call_tree_add(&tree, rare, ARRAY_SIZE(rare), 1), 0);
		assert_int_equal(call_tree_add(&tree, hot, ARRAY_SIZE(hot), 3), 0);
	}
	assert_true(HASH_COUNT(tree.nodes) < CALL_TREE_MAX_NODES);
	assert_int_equal(boxes_choose(&boxes, &tree), 0);
	assert_true(boxes.is_partial);
	assert_int_equal(boxes.count, BOXES_MAX_COUNT);
	assert_int_equal(boxes.items[0].node->weight, 4 * count);
	assert_string_equal(boxes.items[boxes.count - 1].node->label->name, "hot");
	assert_int_equal(boxes.items[boxes.count - 1].node->weight, 3 * count);
}

TEST(long_names_and_deep_stacks_are_bounded)
{
	_cleanup_(call_tree_deinit) struct call_tree tree = {0};
	_cleanup_(boxes_deinit) struct boxes deep = {0}, wide = {0};
	const struct label *stack[BOXES_MAX_DEPTH + 50];

	for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
		stack[i] = label_of(&tree, 0, 1);
	assert_int_equal(call_tree_add(&tree, stack, ARRAY_SIZE(stack), 1), 0);
	assert_int_equal(boxes_choose(&deep, &tree), 0);
	assert_true(deep.is_partial);
	assert_int_equal(deep.count, BOXES_MAX_DEPTH);

	for (size_t i = 0; i < 2 * BOXES_MAX_TEXT_BYTES / 900; i++) {
		stack[0] = label_of(&tree, i, 900);
		assert_int_equal(call_tree_add(&tree, stack, 2, 2), 0);
	}
	assert_int_equal(boxes_choose(&wide, &tree), 0);
	assert_int_equal(wide.count, 1 + BOXES_MAX_TEXT_BYTES / 900);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rare_stacks_are_dropped_and_the_totals_stay),
		cmocka_unit_test(long_names_and_deep_stacks_are_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
