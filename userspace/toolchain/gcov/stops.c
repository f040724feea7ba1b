#include "toolchain/gcov/stops.h"

#include <errno.h>

/*
 * A detail is its kind, and below that:
 *
 *   stop     the block in 20 bits, and the lines in 16
 *   counter  the counter
 *   loose    1 + the counter in 15 bits, the line in 20, and `is_in_call`
 */
enum kind {
	KIND_STOP,
	KIND_COUNTER,
	KIND_LOOSE
};

#define KIND_SHIFT (ADJUSTMENT_DETAIL_BITS - 2)
#define BLOCK_SHIFT 16
#define LOOSE_COUNTER_SHIFT 21
#define LOOSE_MAX_LINE ((1U << 20) - 1)

static int append(struct counts *out, size_t function, enum kind kind, uint64_t rest, int64_t value)
{
	if (rest >> KIND_SHIFT || function >= ADJUSTMENT_MAX_FUNCTIONS)
		return -E2BIG;
	return counts_append(out, adjustment_index(function, (uint64_t)kind << KIND_SHIFT | rest),
			     value);
}

static uint64_t stop_key(uint64_t block, uint32_t lines)
{
	return block << BLOCK_SHIFT | MIN(lines, GCOV_ALL_LINES);
}

int gcov_adjust_stop(struct counts *out, size_t function, uint32_t block, uint32_t lines)
{
	return append(out, function, KIND_STOP, stop_key(block, lines), 1);
}

int gcov_adjust_counter(struct counts *out, size_t function, uint32_t counter, int64_t change)
{
	return append(out, function, KIND_COUNTER, counter, change);
}

int gcov_adjust_loose(struct counts *out, size_t function, struct gcov_loose_stop stop)
{
	uint64_t anchor = stop.last_counter == GCOV_NO_COUNTER ? 0 : stop.last_counter + 1ULL;

	if (stop.line > LOOSE_MAX_LINE)
		return -E2BIG;
	return append(out, function, KIND_LOOSE,
		      anchor << LOOSE_COUNTER_SHIFT | stop.line << 1 | stop.is_in_call, 1);
}

void gcov_stops_deinit(struct gcov_stops *stops)
{
	counts_deinit(&stops->sums);
	gcov_line_table_deinit(&stops->table);
}

static int add_stop(struct gcov_stops *stops, struct gcov_flow *flow, uint64_t key, int64_t count)
{
	uint64_t index = key >> BLOCK_SHIFT;

	if (index >= flow->block_count)
		return -EBADMSG;
	flow->blocks[index].stopped = gcov_add_counts(flow->blocks[index].stopped, count);
	return counts_append(&stops->sums, key, count);
}

static int add_to_counter(struct gcov_flow *flow, uint64_t counter, int64_t change)
{
	if (counter >= flow->counter_count)
		return -EBADMSG;

	struct gcov_arc *arc = gcov_flow_counter(flow, counter);

	arc->count = gcov_add_counts(arc->count, change);
	return 0;
}

/* The block's first mention of a line number, or NULL. */
static const struct gcov_mention *find_mention(const struct gcov_stops *stops, uint32_t block,
					       uint32_t line)
{
	struct gcov_mention_range range = gcov_line_table_block(&stops->table, block);

	GCOV_FOR_EACH_MENTION(mention, range)
		if (mention->line == line)
			return mention;
	return NULL;
}

/* Puts a loose stop in the nearest block after its counter that has its line, if there is one. */
static int add_loose(struct gcov_stops *stops, struct gcov_flow *flow, uint64_t rest, int64_t count)
{
	uint64_t anchor = rest >> LOOSE_COUNTER_SHIFT;
	uint32_t line = rest >> 1 & LOOSE_MAX_LINE, blocks[GCOV_MAX_SPREAD];
	bool is_in_call = rest & 1;

	if (anchor > flow->counter_count)
		return -EBADMSG;

	struct gcov_arc *last = anchor ? gcov_flow_counter(flow, anchor - 1) : NULL;
	const struct gcov_mention *found = NULL;

	/* clang counts a block's only exit as the block begins. */
	if (last && flow->is_clangs && gcov_flow_only_exit(flow, last->from))
		found = find_mention(stops, last->from, line);
	if (found)
		last->count = gcov_add_counts(last->count, -count);

	size_t block_count = gcov_flow_spread(flow, last ? last->to : GCOV_ENTRY_BLOCK, blocks);

	for (size_t i = 0; !found && i < block_count; i++)
		found = find_mention(stops, blocks[i], line);
	if (!found || (is_in_call && gcov_flow_ends_in_call(flow, found->block)))
		return 0;
	return add_stop(stops, flow, stop_key(found->block, found->position + 1), count);
}

static enum kind kind_of(const struct count *adjustment)
{
	return adjustment_detail(adjustment->index) >> KIND_SHIFT;
}

static int apply(struct gcov_stops *stops, struct gcov_flow *flow, const struct count *adjustment)
{
	uint64_t rest = adjustment->index & ((1ULL << KIND_SHIFT) - 1);
	int64_t value = (int64_t)adjustment->value;

	if (!gcov_is_real_count(value))
		return -ERANGE;
	switch (kind_of(adjustment)) {
	case KIND_STOP:
		return add_stop(stops, flow, rest, value);
	case KIND_COUNTER:
		return add_to_counter(flow, rest, value);
	case KIND_LOOSE:
		return add_loose(stops, flow, rest, value);
	}
	return -EBADMSG;
}

int gcov_stops_solve(struct gcov_stops *stops, struct gcov_flow *flow,
		     const struct gcov_notes *notes, const struct gcov_notes_function *function,
		     struct count_range adjustments)
{
	struct counts *sums = &stops->sums;
	int r = 0;

	sums->count = 0;
	if (adjustments.next != adjustments.end && kind_of(adjustments.end - 1) >= KIND_LOOSE)
		r = gcov_line_table_read(&stops->table, notes, function, flow->block_count);
	for (; r == 0 && adjustments.next != adjustments.end; adjustments.next++)
		r = apply(stops, flow, adjustments.next);
	if (r < 0)
		return r;
	counts_sort(sums);
	for (size_t i = 1; i < sums->count; i++) {
		struct count *item = &sums->items[i];

		if (item->index >> BLOCK_SHIFT == item[-1].index >> BLOCK_SHIFT)
			item->value += item[-1].value;
		if (!gcov_is_real_count((int64_t)item->value))
			return -ERANGE;
	}
	return gcov_flow_solve(flow);
}

int64_t gcov_stops_before(const struct gcov_stops *stops, const struct gcov_mention *mention)
{
	uint32_t position = MIN(mention->position, GCOV_ALL_LINES - 1);
	struct count_range range = counts_range(&stops->sums, stop_key(mention->block, 0),
						stop_key(mention->block, position) + 1);

	return range.next == range.end ? 0 : (int64_t)range.end[-1].value;
}
