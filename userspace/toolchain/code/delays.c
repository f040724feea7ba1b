#include "toolchain/code/delays.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define MAX_TRIED 16 /* blocks with such an increment */

static bool has_call(const struct graph *graph, const struct graph_block *block)
{
	for (size_t i = 0; i < block->instruction_count; i++)
		if (graph->instructions[block->first_instruction + i].is_call)
			return true;
	return false;
}

/* Marks the blocks that can follow `start` before any call has run. `queue` is scratch space. */
static void spread(const struct graph *graph, uint32_t start, uint32_t *queue, bool *is_reached)
{
	size_t count = 1;

	memset(is_reached, 0, graph->block_count * sizeof(*is_reached));
	queue[0] = start;
	for (size_t next = 0; next < count; next++) {
		const struct graph_block *block = &graph->blocks[queue[next]];
		size_t edge_count = has_call(graph, block) ? 0 : block->edge_count;

		for (size_t i = 0; i < edge_count; i++) {
			uint32_t to = graph->edges[block->first_edge + i].to;

			if (!TAKE(is_reached[to], true))
				queue[count++] = to;
		}
	}
}

int delays_find(const struct graph *graph, uint64_t address,
		bool (*is_counter)(const void *context, uint64_t word), const void *context)
{
	_cleanup_free_ uint32_t *queue = calloc(graph->block_count + 1, sizeof(*queue));
	_cleanup_free_ bool *is_ahead = calloc(2 * graph->block_count, sizeof(*is_ahead));
	uint32_t own = graph_block_at(graph, address), last = GRAPH_NONE;
	size_t tried = 0;

	if (!queue || !is_ahead)
		return -ENOMEM;
	if (own == GRAPH_NONE)
		return 0;

	bool *is_beyond = is_ahead + graph->block_count;

	spread(graph, own, queue, is_ahead);
	for (size_t i = 0; is_ahead[own] && i < graph->increment_count; i++) {
		const struct graph_increment *increment = &graph->increments[i];
		uint32_t block = graph_block_at(graph, increment->address);

		if (increment->amount || increment->is_choice || !is_ahead[block] ||
		    !is_counter(context, increment->word) || TAKE(last, block) == block)
			continue;
		spread(graph, block, queue, is_beyond);
		if (!is_beyond[own] || ++tried == MAX_TRIED)
			return 1;
	}
	return 0;
}
