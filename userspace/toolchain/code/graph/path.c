/*
 * Finds the cheapest path to a block with Dijkstra's algorithm, running each block on the abstract
 * values of the path that leads to it.
 *
 * The shortest path may be one that cannot happen. Before a scope's clean-up code, clang notes in a
 * slot where to go on afterwards, and rustc notes which values are left to drop. A path that sets
 * such a flag one way and branches the other way passes counters that do not add up. Keeping apart
 * all paths with different values would take exponential time. So the search begins with one path
 * for each block. When the result contradicts a constant, the place where that constant was set is
 * "watched", and the search is repeated with one path for each block and value of the watched
 * places.
 */
#include "toolchain/code/graph/path.h"

#include <errno.h>

#include "base/array.h"

/* Each cost outweighs any likely sum of those below it. A block costs 1. */
#define COST_UNKNOWN_AMOUNT (1ULL << 16)
#define COST_CONTRADICTION (1ULL << 26)
#define COST_DOUBTFUL (1ULL << 36)
#define COST_EXCEPTION (1ULL << 46)

#define MAX_WATCHED 16
#define MAX_VISITS 16 /* of one block, in one search */
#define MAX_WORK 40000000
#define MAX_REPEAT_WORK 2000000 /* no search is repeated after this much */

/* The last block of a path. */
struct node {
	uint32_t block, parent;
	uint32_t earlier_visit; /* of the same block */
	int32_t contradicted;	/* the origin of a constant that the edge to here denies, or 0 */
	uint64_t cost;
	uint64_t key;		   /* a hash of the watched places, before the block */
	struct saved_state *state; /* after the block, once it has been visited */
};

struct search {
	const struct graph *graph;
	struct values values;
	uint64_t address;
	uint32_t goal;
	const struct path_demand *demand; /* or NULL */
	int32_t watched[MAX_WATCHED];
	size_t watched_count;
	struct node *nodes;
	size_t node_count, node_capacity;
	uint32_t *heap; /* of nodes that wait for their visit, the cheapest first */
	size_t heap_count, heap_capacity;
	uint32_t *last_visits; /* for each block */
	struct increments increments;
};

static void clear_nodes(struct search *search)
{
	for (size_t i = 0; i < search->node_count; i++)
		free(search->nodes[i].state);
	search->node_count = search->heap_count = 0;
}

static void search_deinit(struct search *search)
{
	clear_nodes(search);
	values_deinit(&search->values);
	free(search->nodes);
	free(search->heap);
	free(search->last_visits);
	free(search->increments.items);
}

static bool is_before(const struct search *search, uint32_t a, uint32_t b)
{
	if (search->nodes[a].cost != search->nodes[b].cost)
		return search->nodes[a].cost < search->nodes[b].cost;
	return a < b;
}

static int push(struct search *search, struct node node)
{
	if (ARRAY_RESERVE(search->nodes, search->node_capacity, search->node_count + 1) < 0 ||
	    ARRAY_RESERVE(search->heap, search->heap_capacity, search->heap_count + 1) < 0)
		return -ENOMEM;

	uint32_t index = search->node_count++;
	size_t at = search->heap_count++;

	search->values.work += 16;
	search->nodes[index] = node;
	for (; at && is_before(search, index, search->heap[(at - 1) / 2]); at = (at - 1) / 2)
		search->heap[at] = search->heap[(at - 1) / 2];
	search->heap[at] = index;
	return 0;
}

static uint32_t pop(struct search *search)
{
	uint32_t *heap = search->heap, first = heap[0], last = heap[--search->heap_count];
	size_t at = 0;

	for (size_t child = 1; child < search->heap_count; at = child, child = 2 * at + 1) {
		if (child + 1 < search->heap_count &&
		    is_before(search, heap[child + 1], heap[child]))
			child++;
		if (!is_before(search, heap[child], last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

static uint64_t key_of(const struct search *search, const struct state *state)
{
	uint64_t key = 0;

	for (size_t i = 0; i < search->watched_count; i++) {
		struct value value = state_at(state, search->watched[i]);

		key = key * 0x9e3779b97f4a7c15 +
		      (value.kind == VALUE_NUMBER ? value.offset + 1 : 0);
	}
	return key;
}

/* Whether a node adds nothing to the earlier visits of its block, or would repeat the block. */
static bool is_redundant(struct search *search, const struct node *node)
{
	size_t visits = 0;

	for (uint32_t i = search->last_visits[node->block]; i != GRAPH_NONE;
	     i = search->nodes[i].earlier_visit)
		if (search->nodes[i].key == node->key || ++visits == MAX_VISITS)
			return true;
	for (uint32_t i = node->parent; visits && i != GRAPH_NONE; i = search->nodes[i].parent) {
		search->values.work++;
		if (search->nodes[i].block == node->block)
			return true;
	}
	return false;
}

/* Runs a block's instructions, those of the goal only below the address. Returns the last. */
static const struct instruction *run_block(struct search *search, struct state *state,
					   uint32_t index)
{
	const struct graph_block *block = &search->graph->blocks[index];
	const struct listing *listing = &search->graph->flow->listing;
	const struct instruction *at = &listing->instructions[block->first_instruction];

	for (size_t i = 0; i < block->instruction_count; i++)
		if (index != search->goal || at[i].address + at[i].size <= search->address)
			state_step(state, listing, &at[i], &search->increments);
	return &at[block->instruction_count - 1];
}

bool path_contradicts(const struct state *state, const struct instruction *last, uint64_t to,
		      int32_t *origin)
{
	if (last->control == CONTROL_JUMP && !last->target) {
		struct value target = state_register(state, REGISTER_TARGET);

		*origin = target.origin;
		return target.kind == VALUE_NUMBER && target.offset != to;
	}
	*origin = state->flags.left.origin;
	return last->control == CONTROL_BRANCH && last->target != last->address + last->size &&
	       state_denies(state, last->condition ^ (to != last->target));
}

static void state_init_on_path(struct state *state, struct search *search)
{
	state_init(state, &search->values, true);
	state->is_on_path = true;
}

/* A bound check narrows the table that a counter's address comes from. */
static void enter(struct state *state, const struct instruction *last, uint64_t to)
{
	if (last && last->control == CONTROL_BRANCH)
		state_assume(state, last->condition ^ (to != last->target));
}

static int visit(struct search *search, uint32_t index)
{
	const struct graph *graph = search->graph;
	struct node node = search->nodes[index];
	const struct graph_block *block = &graph->blocks[node.block];
	struct state state;

	state_init_on_path(&state, search);
	if (node.parent != GRAPH_NONE)
		state_restore(&state, search->nodes[node.parent].state);
	search->increments.count = 0;

	const struct instruction *last = run_block(search, &state, node.block);
	size_t unknown_count = 0;

	for (size_t i = 0; i < search->increments.count; i++)
		unknown_count += !search->increments.items[i].amount;
	node.cost += 1 + COST_UNKNOWN_AMOUNT * unknown_count;
	node.key = key_of(search, &state);
	search->nodes[index].state = state_save(&state);
	search->nodes[index].earlier_visit = search->last_visits[node.block];
	search->last_visits[node.block] = index;
	for (size_t i = 0; i < block->edge_count; i++) {
		const struct graph_edge *edge = &graph->edges[block->first_edge + i];
		struct node next = {.block = edge->to, .parent = index, .key = node.key};
		int32_t origin;

		next.cost = node.cost + COST_EXCEPTION * edge->is_exception +
			    COST_DOUBTFUL * edge->is_doubtful;
		if (path_contradicts(&state, last, graph->blocks[edge->to].start, &origin)) {
			next.cost += COST_CONTRADICTION;
			next.contradicted = origin;
		}
		if (push(search, next) < 0)
			return -ENOMEM;
	}
	return search->values.image->failed ? -ENOMEM : 0;
}

static bool meets_demand(struct search *search, const struct node *node)
{
	struct state state;

	if (!search->demand)
		return true;
	state_init_on_path(&state, search);
	if (node->parent != GRAPH_NONE)
		state_restore(&state, search->nodes[node->parent].state);
	run_block(search, &state, node->block);

	struct value value = state_at(&state, search->demand->place);

	return value.kind == VALUE_NUMBER &&
	       ((uint8_t)value.offset == search->demand->value) != search->demand->is_denied;
}

/* One search. Gives the node that reaches the goal. */
static int find(struct search *search, uint32_t *out)
{
	clear_nodes(search);
	memset(search->last_visits, 0xff, search->graph->block_count * sizeof(uint32_t));

	int r = push(search, (struct node){.block = search->graph->entry, .parent = GRAPH_NONE});

	while (r == 0 && search->heap_count) {
		uint32_t index = pop(search);

		if (search->nodes[index].block == search->goal) {
			if (!meets_demand(search, &search->nodes[index]))
				continue;
			*out = index;
			return 0;
		}
		if (search->values.work > MAX_WORK)
			return -E2BIG;
		if (!is_redundant(search, &search->nodes[index]))
			r = visit(search, index);
	}
	return r < 0 ? r : -ENOENT;
}

/* Watches the origins of the constants that a path contradicts. Returns whether any is new. */
static bool watch_more(struct search *search, uint32_t last)
{
	size_t old_count = search->watched_count;

	for (uint32_t i = last; i != GRAPH_NONE; i = search->nodes[i].parent) {
		int32_t place = search->nodes[i].contradicted;
		size_t at = 0;

		while (at < search->watched_count && search->watched[at] != place)
			at++;
		if (place && at == search->watched_count && at < MAX_WATCHED)
			search->watched[search->watched_count++] = place;
	}
	return search->watched_count > old_count;
}

static int copy_blocks(const struct search *search, uint32_t last, struct graph_path *path)
{
	size_t count = 0;

	for (uint32_t i = last; i != GRAPH_NONE; i = search->nodes[i].parent)
		count++;
	if (ARRAY_RESERVE(path->blocks, path->capacity, count) < 0)
		return -ENOMEM;
	path->count = count;
	for (uint32_t i = last; i != GRAPH_NONE; i = search->nodes[i].parent)
		path->blocks[--count] = search->nodes[i].block;
	return 0;
}

static int list_increments(struct search *search, struct graph_path *path, struct state *state)
{
	const struct instruction *last = NULL;

	state_init_on_path(state, search);
	search->increments.count = 0;
	for (size_t i = 0; i < path->count; i++) {
		enter(state, last, search->graph->blocks[path->blocks[i]].start);
		last = run_block(search, state, path->blocks[i]);
	}
	if (search->values.image->failed)
		return -ENOMEM;
	free(path->increments);
	path->increments = TAKE_PTR(search->increments.items);
	path->increment_count = search->increments.count;
	path->increment_capacity = search->increments.capacity;
	return 0;
}

int path_find(const struct graph *graph, uint64_t address, const struct path_demand *demand,
	      struct graph_path *path, struct state *end)
{
	_cleanup_(search_deinit) struct search search = {
		.graph = graph,
		.values.image = graph->flow->values.image,
		.address = address,
		.goal = graph_block_at(graph, address),
		.demand = demand,
	};
	uint64_t best_cost = UINT64_MAX;
	uint32_t last;

	if (search.goal == GRAPH_NONE)
		return -ENOENT;
	if (demand)
		search.watched[search.watched_count++] = demand->place;
	search.values.image->failed = false;
	search.last_visits = calloc(graph->block_count, sizeof(*search.last_visits));
	if (!search.last_visits)
		return -ENOMEM;
	do {
		int r = find(&search, &last);

		if (r < 0 && (r == -ENOMEM || best_cost == UINT64_MAX))
			return r;
		if (r < 0)
			break;
		if (search.nodes[last].cost >= best_cost)
			continue;
		best_cost = search.nodes[last].cost;
		if (copy_blocks(&search, last, path) < 0)
			return -ENOMEM;
	} while (search.values.work < MAX_REPEAT_WORK && watch_more(&search, last));

	int r = list_increments(&search, path, end);

	/* Only plain numbers mean anything without the search's pool of values. */
	state_keep_numbers(end);
	end->values = NULL;
	return r;
}

int graph_find_path(const struct graph *graph, uint64_t address, struct graph_path *path)
{
	struct state end;

	return path_find(graph, address, NULL, path, &end);
}

void graph_path_deinit(struct graph_path *path)
{
	free(path->blocks);
	free(path->increments);
	*path = (struct graph_path){0};
}
