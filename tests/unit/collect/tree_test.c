#include "collect/tree.h"

#include "collect/label_file.h"
#include "toolchain/counts.h"
#include "unit.h"

#define STRINGS(text) ((struct strings){text, sizeof(text)})

TEST(a_reused_pid_is_told_apart_by_time)
{
	struct tree tree = {0};
	struct process *first = tree_fork(&tree, 1, 300, NULL, 10);
	struct process *second = tree_fork(&tree, 2, 300, NULL, 20);
	struct process *third = tree_fork(&tree, 3, 300, NULL, 30);

	assert_ptr_equal(tree_find_pid(&tree, 300, 5), first);
	assert_ptr_equal(tree_find_pid(&tree, 300, 25), second);
	tree_remove(&tree, first);
	assert_ptr_equal(tree_find_pid(&tree, 300, 15), second);
	tree_remove(&tree, second);
	assert_ptr_equal(tree_find_pid(&tree, 300, 25), third);
	assert_null(tree_find_pid(&tree, 301, 25));
	tree_deinit(&tree);
}

TEST(a_label_is_inherited_and_logged_once_when_its_last_holder_goes)
{
	struct label_table labels = {0};
	struct tree tree = {.labels = &labels, .label_variable = "TEST"};
	struct count items[] = {{3, 1}, {200, 5}};
	struct counts counts = {items, 2, 2};
	struct module module = {.id = {9}};
	struct process *parent = tree_fork(&tree, 1, 1, NULL, 1);

	tree_describe(&tree, parent, STRINGS("/bin/sh"), STRINGS("TESTS=no\0TEST=one"));

	struct process *child = tree_fork(&tree, 2, 2, parent, 2);

	tree_describe(&tree, child, STRINGS("test"), (struct strings){0});
	label_add(parent->label, &module, &counts);
	label_add(child->label, &module, &counts);
	tree_remove(&tree, parent);
	assert_int_equal(labels.log.size, 0);
	tree_deinit(&tree);

	struct cursor log = cursor_make("log", labels.log.data, labels.log.size);
	struct label_record record;
	struct count count = {0};
	struct error error;

	assert_int_equal(labels_take_record(&log, &record, &error), 0);
	assert_int_equal(cursor_left(&log), 0);
	assert_string_equal(record.name, "one");
	assert_true(labels_next_count(&record, &count) && labels_next_count(&record, &count));
	assert_int_equal(count.index, 200);
	assert_int_equal(count.value, 10);
	label_table_deinit(&labels);
}

static size_t tens(const struct module *module _unused_, uint64_t counter)
{
	return counter / 10;
}

TEST(the_hottest_functions_are_distinct_and_in_order)
{
	struct toolchain toolchain = {.function_of = tens};
	struct module module = {.toolchain = &toolchain};
	struct count items[] = {{0, 5}, {1, 9}, {10, 1}, {20, 7}, {21, 20}, {30, 2}, {40, 1}};
	struct process process = {0};

	process_note_counts(&process, &module, &(struct counts){items, ARRAY_SIZE(items), 0});
	assert_int_equal(process.hot[0].function, 2);
	assert_int_equal(process.hot[0].count, 20);
	assert_int_equal(process.hot[1].count, 9);
	assert_int_equal(process.hot[2].function, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reused_pid_is_told_apart_by_time),
		cmocka_unit_test(a_label_is_inherited_and_logged_once_when_its_last_holder_goes),
		cmocka_unit_test(the_hottest_functions_are_distinct_and_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
