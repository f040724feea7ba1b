#include "toolchain/llvm/calls/merged.h"

#include <errno.h>

#include "base/macros.h"

static bool is_merged_call(const struct llvm_frame *frame, uint32_t instruction)
{
	return frame->lacks_line[instruction] &&
	       frame->route->graph->instructions[instruction].is_call;
}

static bool is_behind(const struct llvm_frame *frame)
{
	const struct llvm_route *route = frame->route;
	uint32_t last_placed = 0, last_merged = 0;

	if (!frame->lacks_line[route->instruction])
		return false;
	for (uint32_t i = 0; i < route->graph->instruction_count; i++) {
		if (frame->positions[i])
			last_placed = MAX(last_placed, route->order[i]);
		if (is_merged_call(frame, i))
			last_merged = MAX(last_merged, route->order[i]);
	}
	return route->site->is_in_call || last_merged > last_placed;
}

/* Returns whether the block's instructions from `from` on leave the frame's line behind. */
static bool scan(const struct llvm_frame *frame, const struct graph_block *block, uint32_t from,
		 struct llvm_merging *out)
{
	for (uint32_t i = from; i < block->first_instruction + block->instruction_count; i++) {
		if (LLVM_LINE(frame->positions[i]) > LLVM_LINE(frame->position)) {
			out->next_position = MIN(out->next_position, frame->positions[i]);
			return true;
		}
		out->is_ahead |= is_merged_call(frame, i);
	}
	return false;
}

int llvm_merging_find(const struct llvm_frame *frame, struct llvm_merging *out)
{
	const struct llvm_route *route = frame->route;
	const struct graph *graph = route->graph;
	_cleanup_free_ uint32_t *queue = calloc(graph->block_count + 1, sizeof(*queue));
	_cleanup_free_ bool *is_queued = calloc(graph->block_count, sizeof(*is_queued));
	size_t count = 1;

	if (!queue || !is_queued)
		return -ENOMEM;
	*out = (struct llvm_merging){.is_behind = is_behind(frame), .next_position = UINT64_MAX};
	queue[0] = route->block;
	for (size_t next = 0; next < count; next++) {
		const struct graph_block *block = &graph->blocks[queue[next]];

		if (scan(frame, block, next ? block->first_instruction : route->instruction, out))
			continue;
		for (uint32_t i = 0; i < block->edge_count; i++) {
			const struct graph_edge *edge = &graph->edges[block->first_edge + i];

			if (!edge->is_exception && !TAKE(is_queued[edge->to], true))
				queue[count++] = edge->to;
		}
	}
	return 0;
}
