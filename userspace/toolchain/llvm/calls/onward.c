#include "toolchain/llvm/calls/onward.h"

#include <errno.h>

#define MAX_WORK (1ULL << 27)

/* The rest of the call's own block is one more block, after those of the graph. */
struct llvm_onward_block {
	int64_t added; /* up to its end, by the best way that is known */
	uint32_t steps;
	uint32_t previous;
	bool is_reached;
	bool is_queued;
};

int llvm_onward_init(struct llvm_onward *onward, const struct llvm_frame *frame)
{
	const struct graph *graph = frame->route->graph;

	*onward = (struct llvm_onward){
		.frame = frame,
		.is_passed = calloc(graph->instruction_count, sizeof(*onward->is_passed)),
		.weights = calloc(llvm_mapping_term_count(&frame->mapping), sizeof(uint64_t)),
		.blocks = calloc(graph->block_count + 1, sizeof(*onward->blocks)),
		.queue = calloc(graph->block_count + 1, sizeof(*onward->queue)),
	};
	return onward->is_passed && onward->weights && onward->blocks && onward->queue ? 0
										       : -ENOMEM;
}

void llvm_onward_deinit(struct llvm_onward *onward)
{
	free(onward->is_passed);
	free(onward->weights);
	free(onward->blocks);
	free(onward->queue);
}

static const struct graph_block *block_of(const struct llvm_route *route, uint32_t node)
{
	return &route->graph->blocks[node == route->graph->block_count ? route->block : node];
}

static uint32_t first_instruction_of(const struct llvm_route *route, uint32_t node)
{
	return node == route->graph->block_count ? route->instruction
						 : block_of(route, node)->first_instruction;
}

static int64_t added_by(const struct llvm_onward *onward, uint32_t node)
{
	const struct llvm_frame *frame = onward->frame;
	const struct graph_block *block = block_of(frame->route, node);
	uint64_t added = 0;

	for (uint32_t i = block->first_increment;
	     i < block->first_increment + block->increment_count; i++)
		if (frame->counter_of[i] != LLVM_NO_COUNTER &&
		    frame->route->instruction_of[i] >= first_instruction_of(frame->route, node))
			added += onward->weights[LLVM_FIRST_COUNTER_TERM + frame->counter_of[i]] *
				 frame->route->graph->increments[i].amount;
	return added;
}

static bool is_better(const struct llvm_onward_block *a, const struct llvm_onward_block *b)
{
	return !b->is_reached || a->added < b->added ||
	       (a->added == b->added && a->steps < b->steps);
}

/*
 * Bellman and Ford's search, since an increment can lower a term. A whole turn of a loop cannot, so
 * a way that has more steps than there are blocks shows that the increments were misread.
 */
static bool search(struct llvm_onward *onward)
{
	const struct graph *graph = onward->frame->route->graph;
	size_t size = graph->block_count + 1, head = 0, tail = 1;
	uint32_t start = graph->block_count;

	memset(onward->blocks, 0, size * sizeof(*onward->blocks));
	onward->blocks[start] =
		(struct llvm_onward_block){added_by(onward, start), 0, GRAPH_NONE, true, true};
	onward->queue[0] = start;
	while (head != tail) {
		uint32_t node = onward->queue[head++ % size];
		const struct graph_block *block = block_of(onward->frame->route, node);
		struct llvm_onward_block *from = &onward->blocks[node];

		from->is_queued = false;
		onward->work += 1 + block->edge_count;
		if (from->steps > size || onward->work > MAX_WORK)
			return false;
		for (uint32_t i = 0; i < block->edge_count; i++) {
			const struct graph_edge *edge = &graph->edges[block->first_edge + i];
			struct llvm_onward_block *to = &onward->blocks[edge->to];
			struct llvm_onward_block way = {from->added + added_by(onward, edge->to),
							from->steps + 1, node, true, true};

			if (edge->is_exception || !is_better(&way, to))
				continue;
			if (!to->is_queued)
				onward->queue[tail++ % size] = edge->to;
			*to = way;
		}
	}
	return true;
}

bool llvm_onward_find(struct llvm_onward *onward, uint32_t term)
{
	const struct llvm_route *route = onward->frame->route;
	uint32_t best = GRAPH_NONE;

	onward->work += route->graph->instruction_count / 8 +
			llvm_mapping_term_count(&onward->frame->mapping);
	llvm_mapping_weigh(&onward->frame->mapping, term, onward->weights);
	if (!search(onward))
		return false;
	for (uint32_t node = 0; node <= route->graph->block_count; node++)
		if (onward->blocks[node].is_reached && block_of(route, node)->returns &&
		    (best == GRAPH_NONE || is_better(&onward->blocks[node], &onward->blocks[best])))
			best = node;
	if (best == GRAPH_NONE)
		return false;
	onward->added = onward->blocks[best].added;
	memset(onward->is_passed, 0, route->graph->instruction_count * sizeof(*onward->is_passed));
	for (uint32_t node = best; node != GRAPH_NONE; node = onward->blocks[node].previous) {
		const struct graph_block *block = block_of(route, node);

		for (uint32_t i = first_instruction_of(route, node);
		     i < block->first_instruction + block->instruction_count; i++)
			onward->is_passed[i] = true;
	}
	return true;
}
