#include "toolchain/gcov/flow.h"

#include <errno.h>

#include "base/array.h"

#define NONE UINT32_MAX
#define FLAG_ON_TREE 1
#define FLAG_FAKE 2
/* No real count comes near this, and below it no sum here overflows. */
#define MAX_COUNT (1LL << 52)
/* Mending may search this many steps for each arc of a function, and then gives up. */
#define WORK_PER_ARC 4096

/* What it costs to change an arc's count. Mending takes the cheapest cycle. */
enum {
	COST_REPAIR = 0,	 /* raise a negative count */
	COST_LOWER_DERIVED = 1,	 /* lower a derived count, which stays positive */
	COST_RAISE = 2,		 /* raise an arc that ran */
	COST_RAISE_UNKNOWN = 64, /* a derived count of 0, which may be the error itself */
	COST_RAISE_NOT_RUN = 4096,
	COST_LOWER_ANY = 1 << 24, /* the only way out of a loop without an exit */
};

struct gcov_block {
	uint32_t first_link, link_count;
	uint32_t next; /* in a list of blocks to visit */
	bool listed, reached;
	/* While solving. */
	bool is_root;
	uint32_t unknown_count; /* of the block's arcs whose counts are not known yet */
	uint32_t unknown; /* the XOR of their indexes, which is the index when one arc is left */
	uint64_t surplus; /* what is known to enter, less what is known to leave */
	/* While searching: the cheapest way here. */
	uint64_t cost;
	uint32_t via;
};

void gcov_flow_deinit(struct gcov_flow *flow)
{
	free(flow->arcs);
	free(flow->blocks);
	free(flow->links);
}

static int add_arc(struct gcov_flow *flow, struct gcov_arc arc)
{
	if (arc.from >= flow->block_count || arc.to >= flow->block_count)
		return -EBADMSG;
	if (ARRAY_RESERVE(flow->arcs, flow->arc_capacity, flow->arc_count + 1) < 0)
		return -ENOMEM;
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
						    .fake = flags & FLAG_FAKE});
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

	flow->arc_count = flow->block_count = 0;
	for (uint32_t tag; r == 0 && (tag = gcov_notes_record(notes, &records, &body));) {
		if (tag == GCOV_TAG_BLOCKS && !flow->block_count)
			flow->block_count = read_block_count(notes, &body);
		else if (tag == GCOV_TAG_ARCS)
			r = read_arcs(flow, &body);
	}
	if (r < 0)
		return r;
	if (flow->block_count > flow->arc_count + 2)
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
		flow->blocks[flow->arcs[i].to].link_count++;
	}
	for (size_t i = 0; i < flow->block_count; i++) {
		next += flow->blocks[i].link_count;
		flow->blocks[i].first_link = next;
	}
	for (size_t i = 0; i < flow->arc_count; i++) {
		flow->links[--flow->blocks[flow->arcs[i].from].first_link] = i;
		flow->links[--flow->blocks[flow->arcs[i].to].first_link] = i;
	}
	return 0;
}

static bool set_count(struct gcov_flow *flow, struct gcov_arc *arc, uint64_t count)
{
	arc->count = (int64_t)count;
	flow->blocks[arc->from].surplus -= count;
	flow->blocks[arc->to].surplus += count;
	return arc->count > -MAX_COUNT && arc->count < MAX_COUNT;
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

#define FOR_EACH_LINK(link, flow, block)                                                           \
	for (const uint32_t *(link) = (flow)->links + (flow)->blocks[block].first_link,            \
			    *end_ = (link) + (flow)->blocks[block].link_count;                     \
	     (link) < end_; (link)++)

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
			FOR_EACH_LINK(link, flow, at) {
				uint32_t next = other_end(&flow->arcs[*link], at);

				if (!flow->arcs[*link].counted && !flow->blocks[next].reached)
					enqueue(flow, &queue, next);
			}
		}
		count += has_code;
	}
	return count;
}

int gcov_flow_solve(struct gcov_flow *flow, const struct gcov_notes *notes,
		    const struct gcov_notes_function *function, const struct gcda_array *counters)
{
	size_t used = 0;
	int r = read_graph(flow, notes, function);

	if (r < 0)
		return r;
	r = link_blocks(flow);
	if (r < 0)
		return r;
	for (size_t i = 0; i < flow->arc_count; i++) {
		if (!flow->arcs[i].counted) {
			toggle_unknown(flow, i, 1);
			continue;
		}
		if (counters && used == counters->size)
			return -EBADMSG;
		if (counters && !set_count(flow, &flow->arcs[i], gcda_word(counters, used)))
			return -ERANGE;
		used++;
	}
	if (counters && used != counters->size)
		return -EBADMSG;
	flow->is_in_pieces = notes->format.is_clangs && mark_roots(flow) > 1;
	return derive_counts(flow, flow->arc_count - used);
}

bool gcov_flow_block_ran(const struct gcov_flow *flow, uint32_t block)
{
	if (block >= flow->block_count)
		return false;
	FOR_EACH_LINK(link, flow, block)
		if (flow->arcs[*link].count > 0)
			return true;
	return false;
}

/*
 * The cost of sending `amount` from `block` along an arc, or -1 if that cannot be done. Going
 * against an arc lowers its count. An amount of 0 asks for a way that only follows the arcs.
 */
static int64_t cost_of(const struct gcov_arc *arc, uint32_t block, int64_t amount)
{
	if (arc->from != block) {
		if (!amount || arc->count < amount)
			return -1;
		return !arc->counted && arc->count > amount ? COST_LOWER_DERIVED : COST_LOWER_ANY;
	}
	if (arc->count >= MAX_COUNT)
		return -1;
	if (arc->count)
		return arc->count < 0 ? COST_REPAIR : COST_RAISE;
	return arc->counted ? COST_RAISE_NOT_RUN : COST_RAISE_UNKNOWN;
}

/* Finds the cheapest way between two blocks. Each block's `via` is the arc that leads to it. */
static bool find_way(struct gcov_flow *flow, uint32_t from, uint32_t to, int64_t amount)
{
	struct queue queue = {NONE, NONE};

	if (flow->work_left < flow->block_count)
		return false;
	flow->work_left -= flow->block_count;
	for (size_t i = 0; i < flow->block_count; i++)
		flow->blocks[i].cost = i == from ? 0 : UINT64_MAX;
	enqueue(flow, &queue, from);
	for (uint32_t at; (at = dequeue(flow, &queue)) != NONE;) {
		flow->work_left -= MIN(flow->work_left, flow->blocks[at].link_count);
		if (!flow->work_left)
			continue;
		FOR_EACH_LINK(link, flow, at) {
			int64_t step = cost_of(&flow->arcs[*link], at, amount);
			uint32_t next = other_end(&flow->arcs[*link], at);

			if (step < 0 || flow->blocks[at].cost + step >= flow->blocks[next].cost)
				continue;
			flow->blocks[next].cost = flow->blocks[at].cost + step;
			flow->blocks[next].via = *link;
			enqueue(flow, &queue, next);
		}
	}
	return flow->blocks[to].cost != UINT64_MAX;
}

/* Adds `amount` to the way that find_way() has just found. */
static void send(struct gcov_flow *flow, uint32_t from, uint32_t to, int64_t amount)
{
	while (to != from) {
		struct gcov_arc *arc = &flow->arcs[flow->blocks[to].via];

		arc->count += arc->to == to ? amount : -amount;
		to = other_end(arc, to);
	}
}

/* A negative fake arc is a call that returned twice, as fork() does. */
static bool has_forked(const struct gcov_flow *flow)
{
	for (const struct gcov_arc *arc = flow->arcs; arc < flow->arcs + flow->arc_count; arc++)
		if (arc->fake && arc->count < 0 && arc->to == GCOV_EXIT_BLOCK)
			return true;
	return false;
}

static bool mend_negative(struct gcov_flow *flow)
{
	bool changed = false;

	/* Each child that execs leaves a negative count, and mending that would invent a call. */
	if (has_forked(flow))
		return false;
	for (struct gcov_arc *arc = flow->arcs; arc < flow->arcs + flow->arc_count; arc++) {
		int64_t amount = -arc->count;

		if (amount <= 0 || arc->fake || !find_way(flow, arc->to, arc->from, amount))
			continue;
		send(flow, arc->to, arc->from, amount);
		arc->count = 0;
		changed = true;
	}
	return changed;
}

/* Marks the blocks that flow reaches from the entry, or from a call that returned twice. */
static void mark_reached(struct gcov_flow *flow)
{
	struct queue queue = {NONE, NONE};

	for (size_t i = 0; i < flow->block_count; i++)
		flow->blocks[i].reached = false;
	enqueue(flow, &queue, GCOV_ENTRY_BLOCK);
	for (size_t i = 0; i < flow->arc_count; i++)
		if (flow->arcs[i].count < 0)
			enqueue(flow, &queue, flow->arcs[i].from);
	for (uint32_t at; (at = dequeue(flow, &queue)) != NONE;) {
		flow->blocks[at].reached = true;
		FOR_EACH_LINK(link, flow, at) {
			const struct gcov_arc *arc = &flow->arcs[*link];

			if (arc->from == at && arc->count > 0 && !flow->blocks[arc->to].reached)
				enqueue(flow, &queue, arc->to);
		}
	}
}

/* Adds one call through each block that ran but that no flow from the entry leads to. */
static bool mend_unreached(struct gcov_flow *flow)
{
	bool changed = false;

	mark_reached(flow);
	for (uint32_t at = GCOV_EXIT_BLOCK + 1; at < flow->block_count; at++) {
		if (flow->blocks[at].reached || !gcov_flow_block_ran(flow, at) ||
		    !find_way(flow, at, GCOV_ENTRY_BLOCK, 0) ||
		    !find_way(flow, GCOV_ENTRY_BLOCK, at, 0))
			continue;
		send(flow, GCOV_ENTRY_BLOCK, at, 1);
		/* The way back was found above. The limit on work must not leave half a cycle. */
		uint64_t work_left = TAKE(flow->work_left, UINT64_MAX);

		if (find_way(flow, at, GCOV_ENTRY_BLOCK, 0))
			send(flow, at, GCOV_ENTRY_BLOCK, 1);
		flow->work_left = work_left;
		mark_reached(flow);
		changed = true;
	}
	return changed;
}

bool gcov_flow_mend(struct gcov_flow *flow, bool cut_short)
{
	if (flow->is_in_pieces)
		return false;
	flow->work_left = flow->arc_count * WORK_PER_ARC;

	bool changed = mend_negative(flow);

	return (cut_short && mend_unreached(flow)) || changed;
}
