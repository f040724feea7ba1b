#include "toolchain/gcov/flow.h"

#include <errno.h>

#include "base/array.h"

#define NONE UINT32_MAX
#define FLAG_ON_TREE 1
#define FLAG_FAKE 2
#define FLAG_FALLS_THROUGH 4

void gcov_flow_deinit(struct gcov_flow *flow)
{
	free(flow->arcs);
	free(flow->blocks);
	free(flow->links);
	free(flow->counted_arcs);
}

static int add_arc(struct gcov_flow *flow, struct gcov_arc arc)
{
	if (arc.from >= flow->block_count || arc.to >= flow->block_count)
		return -EBADMSG;
	if (ARRAY_RESERVE(flow->arcs, flow->arc_capacity, flow->arc_count + 1) < 0)
		return -ENOMEM;
	if (arc.counted) {
		if (ARRAY_RESERVE(flow->counted_arcs, flow->counter_capacity,
				  flow->counter_count + 1) < 0)
			return -ENOMEM;
		arc.counter = flow->counter_count++;
		flow->counted_arcs[arc.counter] = flow->arc_count;
	}
	flow->arcs[flow->arc_count++] = arc;
	return 0;
}

static int read_arcs(struct gcov_flow *flow, struct cursor *body)
{
	uint32_t from = cursor_u32(body);
	int r = 0;

	while (r == 0 && cursor_left(body)) {
		uint32_t to = cursor_u32(body), flags = cursor_u32(body);

		if (body->failed)
			return -EBADMSG;
		r = add_arc(flow, (struct gcov_arc){.from = from,
						    .to = to,
						    .counted = !(flags & FLAG_ON_TREE),
						    .fake = flags & FLAG_FAKE,
						    .falls_through = flags & FLAG_FALLS_THROUGH});
	}
	return r;
}

static uint32_t read_block_count(const struct gcov_notes *notes, struct cursor *body)
{
	if (notes->format.version == GCOV_OLD_CLANG_VERSION)
		return cursor_left(body) / 4;
	return cursor_u32(body);
}

static int read_graph(struct gcov_flow *flow, const struct gcov_notes *notes,
		      const struct gcov_notes_function *function)
{
	struct cursor records = gcov_notes_records(notes, function), body;
	int r = 0;

	flow->arc_count = flow->block_count = flow->counter_count = 0;
	for (uint32_t tag; r == 0 && (tag = gcov_notes_record(notes, &records, &body));) {
		if (tag == GCOV_TAG_BLOCKS && !flow->block_count)
			flow->block_count = read_block_count(notes, &body);
		else if (tag == GCOV_TAG_ARCS)
			r = read_arcs(flow, &body);
	}
	if (r < 0)
		return r;
	/* Some arc touches each block, but one need not leave it; see gcov_flow_restore_arcs(). */
	if (flow->block_count > 2 * flow->arc_count + 2)
		return -EBADMSG;
	/* The last arc leads back to the entry, so that a call of the function is a cycle too. */
	return add_arc(
		flow,
		(struct gcov_arc){.from = GCOV_EXIT_BLOCK, .to = GCOV_ENTRY_BLOCK, .fake = true});
}

static int link_blocks(struct gcov_flow *flow)
{
	uint32_t next = 0;

	if (ARRAY_RESERVE(flow->blocks, flow->block_capacity, flow->block_count) < 0 ||
	    ARRAY_RESERVE(flow->links, flow->link_capacity, 2 * flow->arc_count) < 0)
		return -ENOMEM;
	memset(flow->blocks, 0, flow->block_count * sizeof(*flow->blocks));
	for (size_t i = 0; i < flow->arc_count; i++) {
		flow->blocks[flow->arcs[i].from].link_count++;
		if (flow->arcs[i].to != flow->arcs[i].from)
			flow->blocks[flow->arcs[i].to].link_count++;
	}
	for (size_t i = 0; i < flow->block_count; i++) {
		next += flow->blocks[i].link_count;
		flow->blocks[i].first_link = next;
	}
	for (size_t i = 0; i < flow->arc_count; i++) {
		flow->links[--flow->blocks[flow->arcs[i].from].first_link] = i;
		if (flow->arcs[i].to != flow->arcs[i].from)
			flow->links[--flow->blocks[flow->arcs[i].to].first_link] = i;
	}
	return 0;
}

static bool set_count(struct gcov_flow *flow, struct gcov_arc *arc, uint64_t count)
{
	arc->count = (int64_t)count;
	flow->blocks[arc->from].surplus -= count;
	flow->blocks[arc->to].surplus += count;
	return gcov_is_real_count(arc->count);
}

static void toggle_unknown(struct gcov_flow *flow, uint32_t index, int change)
{
	const struct gcov_arc *arc = &flow->arcs[index];

	flow->blocks[arc->from].unknown ^= index;
	flow->blocks[arc->from].unknown_count += change;
	flow->blocks[arc->to].unknown ^= index;
	flow->blocks[arc->to].unknown_count += change;
}

static uint32_t other_end(const struct gcov_arc *arc, uint32_t block)
{
	return arc->from == block ? arc->to : arc->from;
}

/*
 * Derives the unknown counts, working inwards from the spanning tree's leaves. When a block has
 * only one unknown arc left, that arc's count must balance the block's surplus.
 */
static int derive_counts(struct gcov_flow *flow, size_t unknown)
{
	for (uint32_t start = 0; start < flow->block_count; start++) {
		for (uint32_t at = start;
		     !flow->blocks[at].is_root && flow->blocks[at].unknown_count == 1; unknown--) {
			const struct gcov_block *block = &flow->blocks[at];
			struct gcov_arc *arc = &flow->arcs[block->unknown];
			uint64_t count = arc->from == at ? block->surplus : -block->surplus;

			if (flow->is_in_pieces && (int64_t)count < 0)
				count = -count;
			if (!set_count(flow, arc, count))
				return -ERANGE;
			toggle_unknown(flow, block->unknown, -1);
			at = other_end(arc, at);
		}
	}
	return unknown ? -EBADMSG : 0;
}

/* A first-in, first-out list of blocks, in which each stands at most once. */
struct queue {
	uint32_t head, tail;
};

static void enqueue(struct gcov_flow *flow, struct queue *queue, uint32_t block)
{
	if (flow->blocks[block].listed)
		return;
	flow->blocks[block].listed = true;
	flow->blocks[block].next = NONE;
	if (queue->head == NONE)
		queue->head = block;
	else
		flow->blocks[queue->tail].next = block;
	queue->tail = block;
}

static uint32_t dequeue(struct gcov_flow *flow, struct queue *queue)
{
	uint32_t block = queue->head;

	if (block != NONE) {
		queue->head = flow->blocks[block].next;
		flow->blocks[block].listed = false;
	}
	return block;
}

/*
 * Marks the lowest block of each tree of arcs without counters as its root, where llvm-cov leaves
 * what does not balance. Returns the number of trees that have code, which the entry and the exit
 * have not.
 */
static size_t mark_roots(struct gcov_flow *flow)
{
	struct queue queue = {NONE, NONE};
	size_t count = 0;

	for (uint32_t root = 0; root < flow->block_count; root++) {
		bool has_code = false;

		if (flow->blocks[root].reached)
			continue;
		flow->blocks[root].is_root = true;
		enqueue(flow, &queue, root);
		for (uint32_t at; (at = dequeue(flow, &queue)) != NONE;) {
			flow->blocks[at].reached = true;
			has_code |= at > GCOV_EXIT_BLOCK;
			GCOV_FOR_EACH_ARC(arc, flow, at) {
				uint32_t next = other_end(arc, at);

				if (!arc->counted && !flow->blocks[next].reached)
					enqueue(flow, &queue, next);
			}
		}
		count += has_code;
	}
	return count;
}

int gcov_flow_read(struct gcov_flow *flow, const struct gcov_notes *notes,
		   const struct gcov_notes_function *function, const struct gcda_array *counters)
{
	int r = read_graph(flow, notes, function);

	if (r < 0)
		return r;
	r = link_blocks(flow);
	if (r < 0)
		return r;
	if (counters && counters->size != flow->counter_count)
		return -EBADMSG;
	for (size_t i = 0; counters && i < flow->counter_count; i++)
		gcov_flow_counter(flow, i)->count = (int64_t)gcda_word(counters, i);
	flow->is_clangs = notes->format.is_clangs;
	flow->is_in_pieces = flow->is_clangs && mark_roots(flow) > 1;
	return 0;
}

/* The exit of a block that is cut off (see gcov_flow_restore_arcs()); NULL for any other block. */
static const struct gcov_arc *cut_off_exit(const struct gcov_flow *flow, uint32_t block)
{
	const struct gcov_arc *exit = gcov_flow_only_exit(flow, block);

	if (block <= GCOV_EXIT_BLOCK + 1 || !exit || exit->counted)
		return NULL;
	return gcov_flow_count_ways_in(flow, block) ? NULL : exit;
}

int gcov_flow_restore_arcs(struct gcov_flow *flow)
{
	size_t first_added = flow->arc_count;
	uint32_t branch = GCOV_EXIT_BLOCK + 1;

	for (uint32_t block = branch + 1; flow->is_clangs && block < flow->block_count; block++) {
		if (!cut_off_exit(flow, block))
			branch = block;
		else if (add_arc(flow, (struct gcov_arc){.from = branch, .to = block}) < 0)
			return -ENOMEM;
	}
	if (flow->arc_count == first_added)
		return 0;
	if (link_blocks(flow) < 0)
		return -ENOMEM;
	for (size_t i = first_added; i < flow->arc_count; i++)
		flow->blocks[flow->arcs[i].to].is_cut_off = true;
	return 0;
}

/* Counts the arcs into a block from blocks that are cut off, and sets *out to one of them. */
static size_t find_cut_off_arcs(const struct gcov_flow *flow, uint32_t block, struct gcov_arc **out)
{
	size_t count = 0;

	GCOV_FOR_EACH_ARC(arc, flow, block) {
		if (arc->to == block && !arc->counted && cut_off_exit(flow, arc->from)) {
			*out = arc;
			count++;
		}
	}
	return count;
}

/* The least that can have left a block or stopped in it. */
static int64_t least_departures(const struct gcov_flow *flow, uint32_t block)
{
	int64_t count = flow->blocks[block].stopped;

	GCOV_FOR_EACH_ARC(arc, flow, block)
		if (arc->from == block)
			count = gcov_add_counts(count, arc->count);
	for (uint32_t next = block + 1; next < flow->block_count; next++) {
		const struct gcov_arc *exit = cut_off_exit(flow, next);

		if (!exit)
			break;
		/* Of several such arcs into one block, only the sum is known. */
		if (flow->blocks[exit->to].cut_off_count == 1)
			count = gcov_add_counts(count, exit->count);
	}
	return count;
}

/*
 * What leaves a block, beyond what is known to enter it, has come by a forgotten arc. The branch's
 * own count would not do, since an exception can leave a block by no arc at all.
 */
static void fill_cut_off_arcs(struct gcov_flow *flow)
{
	for (uint32_t block = flow->block_count; block-- > GCOV_EXIT_BLOCK + 1;) {
		struct gcov_arc *arc = NULL;

		flow->blocks[block].cut_off_count = find_cut_off_arcs(flow, block, &arc);
		if (!arc)
			continue;

		int64_t departures = least_departures(flow, block),
			entries = gcov_flow_entries(flow, block);

		if (departures > entries && gcov_is_real_count(departures) &&
		    gcov_is_real_count(entries))
			arc->count = gcov_add_counts(arc->count, departures - entries);
	}
}

int gcov_flow_solve(struct gcov_flow *flow)
{
	for (size_t i = 0; i < flow->block_count; i++) {
		flow->blocks[i].surplus = -(uint64_t)flow->blocks[i].stopped;
		flow->blocks[i].unknown = flow->blocks[i].unknown_count = 0;
	}
	for (size_t i = 0; i < flow->block_count; i++) {
		if (!gcov_is_real_count(flow->blocks[i].stopped))
			return -ERANGE;
		/* A flow that has stopped gets back to the entry as if it had reached the exit. */
		flow->blocks[GCOV_EXIT_BLOCK].surplus += flow->blocks[i].stopped;
	}
	for (size_t i = 0; i < flow->arc_count; i++) {
		if (!flow->arcs[i].counted)
			toggle_unknown(flow, i, 1);
		else if (!set_count(flow, &flow->arcs[i], flow->arcs[i].count))
			return -ERANGE;
	}

	int r = derive_counts(flow, flow->arc_count - flow->counter_count);

	/* The second pass has the arcs that lead back, which the first has counted too late. */
	for (int pass = 0; r == 0 && flow->is_in_pieces && pass < 2; pass++)
		fill_cut_off_arcs(flow);
	return r;
}

int64_t gcov_flow_entries(const struct gcov_flow *flow, uint32_t block)
{
	int64_t entries = 0;

	GCOV_FOR_EACH_ARC(arc, flow, block)
		if (arc->to == block)
			entries = gcov_add_counts(entries, arc->count);
	return entries;
}

size_t gcov_flow_count_ways_in(const struct gcov_flow *flow, uint32_t block)
{
	size_t count = 0;

	GCOV_FOR_EACH_ARC(arc, flow, block)
		count += arc->to == block;
	return count;
}

bool gcov_flow_ends_in_call(const struct gcov_flow *flow, uint32_t block)
{
	GCOV_FOR_EACH_ARC(arc, flow, block)
		if (arc->from == block && gcov_arc_is_call(arc))
			return true;
	return false;
}

const struct gcov_arc *gcov_flow_only_exit(const struct gcov_flow *flow, uint32_t block)
{
	const struct gcov_arc *found = NULL;

	GCOV_FOR_EACH_ARC(arc, flow, block) {
		if (arc->from != block || arc->fake)
			continue;
		if (found)
			return NULL;
		found = arc;
	}
	return found;
}

static bool is_among(const uint32_t *blocks, size_t count, uint32_t block)
{
	for (size_t i = 0; i < count; i++)
		if (blocks[i] == block)
			return true;
	return false;
}

size_t gcov_flow_spread(const struct gcov_flow *flow, uint32_t start,
			uint32_t blocks[GCOV_MAX_SPREAD])
{
	size_t count = 1;

	blocks[0] = start;
	for (size_t next = 0; next < count; next++) {
		GCOV_FOR_EACH_ARC(arc, flow, blocks[next]) {
			if (count == GCOV_MAX_SPREAD)
				return count;
			if (arc->from == blocks[next] && !arc->counted && !arc->fake &&
			    !is_among(blocks, count, arc->to))
				blocks[count++] = arc->to;
		}
	}
	return count;
}
