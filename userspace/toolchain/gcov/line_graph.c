#include "toolchain/gcov/line_graph.h"

#include <errno.h>

#include "base/array.h"

/* The steps allowed for each arc and each mention of a function. Compiled code takes about ten. */
#define STEPS_PER_ITEM 1024
/* gcov makes a branch of each exit for each attachment, and a branch costs memory too. */
#define STEPS_PER_BRANCH 32

#define FOR_EACH_EXIT(exit, block)                                                                 \
	for (struct gcov_exit * (exit) = (block)->exits;                                           \
	     (exit) < (block)->exits + (block)->exit_count; (exit)++)

void gcov_line_graph_deinit(struct gcov_line_graph *graph)
{
	free(graph->blocks);
	free(graph->exits);
}

static int compare_exits(const void *a, const void *b)
{
	const struct gcov_exit *left = a, *right = b;

	return left->to != right->to ? COMPARE(left->to, right->to)
				     : COMPARE(left->arc, right->arc);
}

static void order_exits(struct gcov_line_block *block, const struct gcov_format *format)
{
	bool is_sorted = true;
	size_t real_exits = 0;

	FOR_EACH_EXIT(exit, block) {
		is_sorted &= exit == block->exits || exit[-1].to <= exit->to;
		real_exits += !exit->fake;
	}
	if (!is_sorted && !format->is_clangs)
		qsort(block->exits, block->exit_count, sizeof(*block->exits), compare_exits);
	block->has_branches = real_exits > 1;
}

/*
 * A block that ends in a call has a fake arc. As in gcov, each of its real arcs is an exception's,
 * but for the one that falls through to the code after the call. clang's notes have neither flag.
 */
static void find_throws(struct gcov_line_graph *graph, const struct gcov_flow *flow, uint32_t index)
{
	struct gcov_line_block *block = &graph->blocks[index];
	bool ends_in_call = false;
	size_t plain_exits = 0;

	FOR_EACH_EXIT(exit, block)
		ends_in_call |= exit->fake && index != GCOV_ENTRY_BLOCK;
	FOR_EACH_EXIT(exit, block) {
		exit->throws = ends_in_call && !exit->fake && !flow->arcs[exit->arc].falls_through;
		plain_exits += !exit->fake && !exit->throws;
	}
	block->has_choice = plain_exits > 1;
}

int gcov_line_graph_set(struct gcov_line_graph *graph, const struct gcov_flow *flow,
			const struct gcov_format *format, size_t mention_count)
{
	if (ARRAY_RESERVE(graph->blocks, graph->block_capacity, flow->block_count) < 0 ||
	    ARRAY_RESERVE(graph->exits, graph->exit_capacity, flow->arc_count) < 0)
		return -ENOMEM;

	struct gcov_exit *next = graph->exits;

	graph->block_count = flow->block_count;
	graph->steps_left = STEPS_PER_ITEM * (flow->arc_count + mention_count);
	memset(graph->blocks, 0, graph->block_count * sizeof(*graph->blocks));
	for (size_t i = 0; i < flow->arc_count; i++)
		graph->blocks[flow->arcs[i].from].exit_count++;
	for (size_t i = 0; i < graph->block_count; i++) {
		graph->blocks[i].exits = next;
		next += TAKE(graph->blocks[i].exit_count, 0);
	}
	for (size_t i = 0; i < flow->arc_count; i++) {
		const struct gcov_arc *arc = &flow->arcs[i];
		struct gcov_line_block *block = &graph->blocks[arc->from];

		block->exits[block->exit_count++] = (struct gcov_exit){
			.to = arc->to, .arc = i, .fake = arc->fake, .count = arc->count};
		/*
		 * clang's flow need not balance, and llvm-cov goes by what enters a block. Only the
		 * entry goes by what leaves it.
		 */
		if (!format->is_clangs || arc->from == GCOV_ENTRY_BLOCK)
			block->count = gcov_add_counts(block->count, arc->count);
		if (format->is_clangs && arc->to != GCOV_ENTRY_BLOCK)
			graph->blocks[arc->to].count =
				gcov_add_counts(graph->blocks[arc->to].count, arc->count);
	}
	for (size_t i = 0; i < graph->block_count; i++) {
		struct gcov_line_block *block = &graph->blocks[i];

		if (!format->is_clangs)
			block->count = gcov_add_counts(block->count, flow->blocks[i].stopped);
		order_exits(block, format);
		find_throws(graph, flow, i);
	}
	return 0;
}

static int64_t multiply(int64_t count, uint32_t times)
{
	int64_t product;

	if (__builtin_mul_overflow(count, times, &product))
		return count < 0 ? INT64_MIN : INT64_MAX;
	return product;
}

/*
 * One block's part of the entries into the line: its own count, less what it passes on to blocks of
 * the line. Also readies its exits for the search for cycles.
 */
static int64_t count_entries(struct gcov_line_graph *graph, uint32_t index)
{
	struct gcov_line_block *block = &graph->blocks[index];
	int64_t entries = multiply(block->count, block->attachments);

	FOR_EACH_EXIT(exit, block) {
		struct gcov_line_block *next = &graph->blocks[exit->to];

		entries = gcov_add_counts(entries, multiply(-exit->count, next->attachments));
		exit->unused = next->attachments ? exit->count : 0;
		if (exit->unused > 0 && exit->to <= index)
			next->back_arcs++;
	}
	return entries;
}

static void visit(struct gcov_line_graph *graph, uint32_t index, uint32_t parent)
{
	struct gcov_line_block *block = &graph->blocks[index];

	block->last_search = graph->search_count;
	block->next_exit = 0;
	block->parent = parent;
}

/*
 * Searches, depth first, for a cycle of unused counts in which `start` is the lowest block. If
 * there is one, each of its blocks is left with `next_exit` just past the exit that the cycle
 * takes.
 */
static bool find_cycle(struct gcov_line_graph *graph, uint32_t start)
{
	uint32_t at = start;

	graph->search_count++;
	visit(graph, start, start);
	while (graph->steps_left-- > 0) {
		struct gcov_line_block *block = &graph->blocks[at];

		if (block->next_exit == block->exit_count) {
			if (at == start)
				break;
			at = block->parent;
			continue;
		}

		const struct gcov_exit *exit = &block->exits[block->next_exit++];

		if (exit->unused <= 0 || exit->to < start)
			continue;
		if (exit->to == start)
			return true;
		if (graph->blocks[exit->to].last_search != graph->search_count) {
			visit(graph, exit->to, at);
			at = exit->to;
		}
	}
	return false;
}

static struct gcov_exit *exit_on_cycle(const struct gcov_line_graph *graph, uint32_t index)
{
	return &graph->blocks[index].exits[graph->blocks[index].next_exit - 1];
}

/* Uses up the cycle that find_cycle() has found, and returns its turns. */
static int64_t take_cycle(struct gcov_line_graph *graph, uint32_t start)
{
	int64_t turns = INT64_MAX;
	uint32_t at = start;

	do {
		turns = MIN(turns, exit_on_cycle(graph, at)->unused);
		at = exit_on_cycle(graph, at)->to;
	} while (at != start);
	do {
		struct gcov_exit *exit = exit_on_cycle(graph, at);

		exit->unused -= turns;
		if (!exit->unused && exit->to <= at)
			graph->blocks[exit->to].back_arcs--;
		at = exit->to;
	} while (at != start);
	return turns;
}

int gcov_line_graph_count(struct gcov_line_graph *graph, const struct gcov_mention *mentions,
			  size_t mention_count, int64_t *count)
{
	const struct gcov_mention *end = mentions + mention_count;
	uint32_t counted_block = UINT32_MAX;
	int64_t sum = 0;

	for (const struct gcov_mention *mention = mentions; mention < end; mention++) {
		struct gcov_line_block *block = &graph->blocks[mention->block];

		block->attachments += mention->attachments;
		graph->steps_left -=
			(int64_t)STEPS_PER_BRANCH * block->exit_count * mention->attachments;
		if (graph->steps_left < 0)
			return -EFBIG;
	}
	for (const struct gcov_mention *mention = mentions; mention < end; mention++) {
		if (mention->attachments && mention->block != counted_block) {
			sum = gcov_add_counts(sum, count_entries(graph, mention->block));
			counted_block = mention->block;
		}
	}
	for (const struct gcov_mention *mention = mentions; mention < end; mention++)
		while (graph->blocks[mention->block].back_arcs && find_cycle(graph, mention->block))
			sum = gcov_add_counts(sum, take_cycle(graph, mention->block));
	for (const struct gcov_mention *mention = mentions; mention < end; mention++)
		graph->blocks[mention->block].attachments =
			graph->blocks[mention->block].back_arcs = 0;
	*count = sum;
	return graph->steps_left < 0 ? -EFBIG : 0;
}
