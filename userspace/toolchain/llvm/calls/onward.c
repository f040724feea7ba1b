#include "toolchain/llvm/calls/onward.h"

#include <errno.h>

#define MAX_WORK (1ULL << 27)

/* Each cost outweighs any likely sum of those below it. A block costs 1. */
#define COST_DOUBTFUL (1LL << 20)
#define COST_UNKNOWN_AMOUNT (1LL << 40)

/* Each block has a node. One more, after those, is the rest of the block where a search starts. */
struct llvm_onward_node {
	int64_t cost; /* up to its end, by the best way that is known */
	uint32_t length;
	uint32_t previous;
	bool is_reached;
	bool is_queued;
};

int llvm_onward_init(struct llvm_onward *onward, const struct llvm_frame *frame)
{
	const struct graph_path *path = frame->route->site->path;
	size_t size = frame->route->graph->block_count + 1;

	*onward = (struct llvm_onward){
		.frame = frame,
		.steps = calloc(size, sizeof(*onward->steps)),
		.weights = calloc(llvm_mapping_term_count(&frame->mapping), sizeof(uint64_t)),
		.nodes = calloc(size, sizeof(*onward->nodes)),
		.queue = calloc(size, sizeof(*onward->queue)),
	};
	if (!onward->steps || !onward->weights || !onward->nodes || !onward->queue)
		return -ENOMEM;
	for (size_t i = 0; i < path->count; i++)
		onward->steps[path->blocks[i]] = i + 1;
	return 0;
}

void llvm_onward_deinit(struct llvm_onward *onward)
{
	free(onward->steps);
	free(onward->weights);
	free(onward->nodes);
	free(onward->queue);
}

int llvm_stretch_init(struct llvm_stretch *stretch, const struct llvm_frame *frame)
{
	*stretch = (struct llvm_stretch){
		.blocks = calloc(frame->route->graph->block_count + 1, sizeof(*stretch->blocks))};
	return stretch->blocks ? 0 : -ENOMEM;
}

void llvm_stretch_deinit(struct llvm_stretch *stretch)
{
	free(stretch->blocks);
}

bool llvm_onward_is_exhausted(const struct llvm_onward *onward)
{
	return onward->work > MAX_WORK;
}

static uint32_t start_node(const struct llvm_onward *onward)
{
	return onward->frame->route->graph->block_count;
}

static uint32_t block_of(const struct llvm_onward *onward, uint32_t node)
{
	return node == start_node(onward) ? onward->start.block : node;
}

static bool is_raised(const struct llvm_frame *frame, uint32_t increment, uint32_t from_instruction)
{
	return frame->counter_of[increment] != LLVM_NO_COUNTER &&
	       frame->route->instruction_of[increment] >= from_instruction;
}

/* Adds the cost of a node's increments to *cost. False if the search must not pass them. */
static bool add_increments(const struct llvm_onward *onward, uint32_t node, int64_t *cost)
{
	const struct llvm_frame *frame = onward->frame;
	const struct graph *graph = frame->route->graph;
	const struct graph_block *block = &graph->blocks[block_of(onward, node)];
	uint32_t from = node == start_node(onward) ? onward->start.instruction : 0;
	bool is_known = true;

	for (uint32_t i = block->first_increment;
	     i < block->first_increment + block->increment_count; i++) {
		if (!is_raised(frame, i, from))
			continue;
		is_known &= graph->increments[i].amount != 0;
		if (onward->is_weighed)
			*cost += onward->weights[LLVM_FIRST_COUNTER_TERM + frame->counter_of[i]] *
				 graph->increments[i].amount;
	}
	if (!is_known && !onward->is_weighed)
		*cost += COST_UNKNOWN_AMOUNT;
	return is_known || !onward->is_weighed;
}

/* The same for an edge. A doubtful one may join two pieces of code that do not belong together. */
static bool add_edge(const struct llvm_onward *onward, uint32_t from, const struct graph_edge *edge,
		     int64_t *cost)
{
	bool is_on_path = onward->steps[from] && onward->steps[from] + 1 == onward->steps[edge->to];

	if (edge->is_exception || edge->to == onward->avoided)
		return false;
	if (onward->is_weighed)
		return is_on_path || !edge->is_doubtful;
	if (!is_on_path)
		*cost += edge->is_doubtful ? COST_DOUBTFUL : 1;
	return true;
}

static bool is_better(const struct llvm_onward_node *a, const struct llvm_onward_node *b)
{
	return !b->is_reached || a->cost < b->cost || (a->cost == b->cost && a->length < b->length);
}

/*
 * Bellman and Ford's search, since an increment can lower a term. A whole turn of a loop cannot, so
 * a way that is longer than there are blocks shows that the increments were misread.
 */
static bool search(struct llvm_onward *onward)
{
	const struct graph *graph = onward->frame->route->graph;
	size_t size = graph->block_count + 1, head = 0, tail = 1;
	struct llvm_onward_node *first = &onward->nodes[start_node(onward)];

	onward->work += size;
	if (llvm_onward_is_exhausted(onward))
		return false;
	memset(onward->nodes, 0, size * sizeof(*onward->nodes));
	*first = (struct llvm_onward_node){.previous = GRAPH_NONE, .is_reached = true};
	if (!add_increments(onward, start_node(onward), &first->cost))
		return false;
	onward->queue[0] = start_node(onward);
	while (head != tail) {
		uint32_t node = onward->queue[head++ % size];
		const struct graph_block *block = &graph->blocks[block_of(onward, node)];
		struct llvm_onward_node *from = &onward->nodes[node];

		from->is_queued = false;
		onward->work += 1 + block->edge_count;
		if (from->length > size || llvm_onward_is_exhausted(onward))
			return false;
		for (uint32_t i = 0; i < block->edge_count; i++) {
			const struct graph_edge *edge = &graph->edges[block->first_edge + i];
			struct llvm_onward_node *to = &onward->nodes[edge->to];
			struct llvm_onward_node way = {from->cost, from->length + 1, node, true,
						       true};

			if (!add_edge(onward, block_of(onward, node), edge, &way.cost) ||
			    !add_increments(onward, edge->to, &way.cost) || !is_better(&way, to))
				continue;
			if (!to->is_queued)
				onward->queue[tail++ % size] = edge->to;
			*to = way;
		}
	}
	return true;
}

bool llvm_onward_search(struct llvm_onward *onward, struct llvm_code_point start, uint32_t avoided)
{
	onward->start = start;
	onward->avoided = avoided;
	onward->is_weighed = false;
	return search(onward);
}

bool llvm_onward_reaches(const struct llvm_onward *onward, uint32_t block)
{
	return onward->nodes[block].is_reached ||
	       (block == onward->start.block && onward->frame->route->graph->blocks[block].exits);
}

/* The best node that is the block `other`, or that returns. */
static uint32_t best_end(const struct llvm_onward *onward, bool may_return, uint32_t other)
{
	const struct graph *graph = onward->frame->route->graph;
	uint32_t best = GRAPH_NONE;

	for (uint32_t node = 0; node <= graph->block_count; node++)
		if (onward->nodes[node].is_reached &&
		    ((may_return && graph->blocks[block_of(onward, node)].returns) ||
		     block_of(onward, node) == other) &&
		    (best == GRAPH_NONE || is_better(&onward->nodes[node], &onward->nodes[best])))
			best = node;
	return best;
}

uint32_t llvm_onward_nearest_return(const struct llvm_onward *onward)
{
	return block_of(onward, best_end(onward, true, GRAPH_NONE));
}

void llvm_onward_trace(const struct llvm_onward *onward, uint32_t block, struct llvm_stretch *out)
{
	uint32_t last = onward->nodes[block].is_reached ? block : start_node(onward);
	size_t count = 0;

	for (uint32_t node = last; node != GRAPH_NONE; node = onward->nodes[node].previous)
		count++;
	out->start = onward->start;
	out->count = count;
	for (uint32_t node = last; node != GRAPH_NONE; node = onward->nodes[node].previous)
		out->blocks[--count] = block_of(onward, node);
}

bool llvm_onward_find_least(struct llvm_onward *onward, const struct llvm_stretch *way,
			    bool may_return, uint32_t term, int64_t *added)
{
	onward->start = way->start;
	onward->avoided = GRAPH_NONE;
	onward->is_weighed = true;
	onward->work += llvm_mapping_term_count(&onward->frame->mapping);
	if (llvm_onward_is_exhausted(onward))
		return false;
	llvm_mapping_weigh(&onward->frame->mapping, term, onward->weights);

	uint32_t best = search(onward) ? best_end(onward, may_return, way->blocks[way->count - 1])
				       : GRAPH_NONE;

	if (best == GRAPH_NONE)
		return false;
	*added = onward->nodes[best].cost;
	return true;
}

bool llvm_stretch_count(const struct llvm_stretch *stretch, const struct llvm_frame *frame,
			bool is_open, uint64_t *terms)
{
	const struct graph *graph = frame->route->graph;
	bool is_known = true;

	for (size_t step = 0; step + is_open < stretch->count; step++) {
		const struct graph_block *block = &graph->blocks[stretch->blocks[step]];

		for (uint32_t i = block->first_increment;
		     i < block->first_increment + block->increment_count; i++) {
			if (!is_raised(frame, i, step ? 0 : stretch->start.instruction))
				continue;
			terms[LLVM_FIRST_COUNTER_TERM + frame->counter_of[i]] +=
				graph->increments[i].amount;
			is_known &= graph->increments[i].amount != 0;
		}
	}
	return is_known;
}
