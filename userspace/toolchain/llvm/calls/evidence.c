#include "toolchain/llvm/calls/evidence.h"

#include <errno.h>

#include "base/macros.h"

static int compare_counts(const void *left, const void *right)
{
	const struct count *a = left, *b = right;

	return COMPARE(a->index, b->index);
}

static void find_bounds(struct llvm_code_index *index)
{
	const struct llvm_places *places = &index->frame->places;

	index->first = UINT64_MAX;
	for (size_t i = 0; i < places->count; i++) {
		if (!llvm_is_own_code(places, i))
			continue;
		index->first = MIN(index->first, places->items[i].region->start);
		index->end = MAX(index->end, places->items[i].region->end + 1);
	}
}

int llvm_code_index_init(struct llvm_code_index *index, const struct llvm_frame *frame)
{
	const struct graph *graph = frame->route->graph;
	struct counts *code = &index->code;

	*index = (struct llvm_code_index){
		.frame = frame,
		.code.items = calloc(graph->instruction_count, sizeof(*code->items)),
		.is_ahead = calloc(graph->instruction_count, sizeof(*index->is_ahead)),
	};

	_cleanup_free_ bool *raises = calloc(graph->instruction_count, sizeof(*raises));

	if (!code->items || !index->is_ahead || !raises)
		return -ENOMEM;
	find_bounds(index);
	/* An increment has the position of whatever stands beside it. */
	for (size_t i = 0; i < graph->increment_count; i++)
		if (frame->counter_of[i] != LLVM_NO_COUNTER)
			raises[frame->route->instruction_of[i]] = true;
	for (size_t i = 0; frame->positions && i < graph->instruction_count; i++)
		if (!raises[i] && frame->positions[i] >= index->first &&
		    frame->positions[i] < index->end)
			code->items[code->count++] = (struct count){frame->positions[i], i};
	qsort(code->items, code->count, sizeof(*code->items), compare_counts);
	return 0;
}

void llvm_code_index_deinit(struct llvm_code_index *index)
{
	counts_deinit(&index->code);
	free(index->is_ahead);
}

void llvm_code_index_set_way_on(struct llvm_code_index *index, const struct llvm_stretch *way)
{
	const struct llvm_route *route = index->frame->route;

	memset(index->is_ahead, 0, route->graph->instruction_count * sizeof(*index->is_ahead));
	for (size_t step = 0; step < way->count; step++) {
		const struct graph_block *block = &route->graph->blocks[way->blocks[step]];

		for (uint32_t i = step ? block->first_instruction : way->start.instruction;
		     i < block->first_instruction + block->instruction_count; i++)
			index->is_ahead[i] = true;
	}
	if (route->site->is_in_call)
		index->is_ahead[route->instruction] = false;
}

bool llvm_is_on_path(const struct llvm_route *route, uint32_t instruction)
{
	return route->order[instruction] ||
	       (instruction == route->instruction && route->site->is_in_call);
}

struct llvm_evidence llvm_evidence_between(const struct llvm_code_index *index, uint64_t start,
					   uint64_t end)
{
	const struct llvm_route *route = index->frame->route;
	struct count_range code = counts_range(&index->code, start, end);
	struct llvm_evidence evidence = {.has_code = code.next != code.end};

	for (; code.next != code.end; code.next++) {
		uint32_t i = code.next->value;
		bool is_call = route->graph->instructions[i].is_call;

		evidence.has_call |= is_call;
		evidence.is_on_path |= llvm_is_on_path(route, i);
		evidence.has_call_on_path |= is_call && llvm_is_on_path(route, i);
		evidence.is_ahead |= index->is_ahead[i];
		evidence.has_call_ahead |= is_call && index->is_ahead[i];
	}
	return evidence;
}
