/* Counting a line on graphs that are made by hand, since no compiler would produce them. */
#include "toolchain/gcov/line_graph.h"

#include "base/array.h"
#include "unit.h"

#define FIRST 2 /* the first block after the entry and the exit */

static struct gcov_flow flow;

static void connect(uint32_t from, uint32_t to, int64_t count)
{
	assert_int_equal(ARRAY_RESERVE(flow.arcs, flow.arc_capacity, flow.arc_count + 1), 0);
	flow.arcs[flow.arc_count++] = (struct gcov_arc){.from = from, .to = to, .count = count};
	flow.block_count = MAX(flow.block_count, MAX(from, to) + 1);
}

/* Counts a line that has every block from FIRST on, and empties the flow. */
static int count_line(uint32_t attachments, int64_t *count)
{
	_cleanup_(gcov_line_graph_deinit) struct gcov_line_graph graph = {0};
	size_t size = flow.block_count - FIRST;
	_cleanup_free_ struct gcov_mention *mentions = calloc(size, sizeof(*mentions));

	flow.blocks = calloc(flow.block_count, sizeof(*flow.blocks));
	for (size_t i = 0; i < size; i++)
		mentions[i] = (struct gcov_mention){.block = FIRST + i, .attachments = attachments};
	assert_int_equal(gcov_line_graph_set(&graph, &flow, &(struct gcov_format){0}, size), 0);
	gcov_flow_deinit(&flow);
	flow = (struct gcov_flow){0};
	return gcov_line_graph_count(&graph, mentions, size, count);
}

TEST(a_line_counts_its_entries_and_the_turns_of_its_loops)
{
	int64_t count;

	connect(GCOV_ENTRY_BLOCK, 2, 3);
	connect(2, 3, 10);
	connect(3, 3, 100);
	connect(3, 2, 7);
	connect(3, GCOV_EXIT_BLOCK, 3);
	assert_int_equal(count_line(1, &count), 0);
	assert_int_equal(count, 3 + 7 + 100);
}

TEST(a_loop_with_more_paths_than_could_be_listed_is_counted)
{
	const uint32_t diamonds = 200, last = FIRST + 3 * diamonds;
	int64_t count;

	connect(GCOV_ENTRY_BLOCK, FIRST, 1);
	for (uint32_t i = 0, top = FIRST; i < diamonds; i++, top += 3) {
		connect(top, top + 1, 1 + i);
		connect(top + 1, top + 3, 1 + i);
		connect(top, top + 2, 999 - i);
		connect(top + 2, top + 3, 999 - i);
	}
	connect(last, FIRST, 999);
	connect(last, GCOV_EXIT_BLOCK, 1);
	assert_int_equal(count_line(1, &count), 0);
	assert_int_equal(count, 1000);
}

TEST(many_loops_in_a_row_stay_within_the_limit)
{
	const uint32_t loops = 100000;
	int64_t count;

	connect(GCOV_ENTRY_BLOCK, FIRST + 1, 1);
	for (uint32_t i = 0, body = FIRST; i < loops; i++, body += 2) {
		connect(body, body + 1, 5);
		connect(body + 1, body, 5);
		connect(body + 1, i + 1 < loops ? body + 3 : GCOV_EXIT_BLOCK, 1);
	}
	assert_int_equal(count_line(1, &count), 0);
	assert_int_equal(count, 1 + 5 * loops);
}

TEST(a_graph_that_takes_quadratic_time_is_refused)
{
	const uint32_t last = 20000;
	int64_t count;

	for (uint32_t block = FIRST; block < last; block++) {
		connect(block, block + 1, last);
		connect(last, block, 1);
	}
	assert_int_equal(count_line(1, &count), -EFBIG);
}

TEST(a_block_that_would_make_countless_branches_is_refused)
{
	int64_t count;

	for (int i = 0; i < 1000; i++)
		connect(FIRST, GCOV_EXIT_BLOCK, 1);
	assert_int_equal(count_line(1000, &count), -EFBIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_counts_its_entries_and_the_turns_of_its_loops),
		cmocka_unit_test(a_loop_with_more_paths_than_could_be_listed_is_counted),
		cmocka_unit_test(many_loops_in_a_row_stay_within_the_limit),
		cmocka_unit_test(a_graph_that_takes_quadratic_time_is_refused),
		cmocka_unit_test(a_block_that_would_make_countless_branches_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
