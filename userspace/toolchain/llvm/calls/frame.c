#include "toolchain/llvm/calls/frame.h"

#include <errno.h>
#include <xxhash.h>

#include "toolchain/llvm/true_counts.h"

static void number_instructions(struct llvm_route *route)
{
	const struct graph_path *path = route->site->path;
	uint32_t number = 0;

	for (size_t i = 0; i < path->count; i++) {
		const struct graph_block *block = &route->graph->blocks[path->blocks[i]];
		uint32_t end = block->first_instruction + block->instruction_count;

		if (path->blocks[i] == route->block)
			end = route->instruction;
		for (uint32_t at = block->first_instruction; at < end; at++)
			route->order[at] = ++number;
	}
}

/* The instruction of a block that holds `address`, searching from `from` on. */
static uint32_t find_instruction(const struct graph *graph, const struct graph_block *block,
				 uint32_t from, uint64_t address)
{
	uint32_t end = block->first_instruction + block->instruction_count;

	while (from + 1 < end && graph->instructions[from + 1].address <= address)
		from++;
	return from;
}

int llvm_route_init(struct llvm_route *route, const struct call_site *site)
{
	const struct graph *graph = site->graph;
	const struct graph_block *block;

	*route = (struct llvm_route){
		.site = site,
		.graph = graph,
		.block = site->path->blocks[site->path->count - 1],
		.order = calloc(graph->instruction_count + 1, sizeof(*route->order)),
		.instruction_of =
			calloc(graph->increment_count + 1, sizeof(*route->instruction_of)),
	};
	if (!route->order || !route->instruction_of)
		return -ENOMEM;
	block = &graph->blocks[route->block];
	route->instruction =
		find_instruction(graph, block, block->first_instruction, site->address);
	number_instructions(route);
	for (block = graph->blocks; block < graph->blocks + graph->block_count; block++) {
		uint32_t at = block->first_instruction;

		for (uint32_t i = block->first_increment;
		     i < block->first_increment + block->increment_count; i++) {
			at = find_instruction(graph, block, at, graph->increments[i].address);
			route->instruction_of[i] = at;
		}
	}
	return 0;
}

void llvm_route_deinit(struct llvm_route *route)
{
	free(route->order);
	free(route->instruction_of);
}

void llvm_frame_deinit(struct llvm_frame *frame)
{
	llvm_mapping_deinit(&frame->mapping);
	llvm_places_deinit(&frame->places);
	free(TAKE_PTR(frame->counter_of));
	free(TAKE_PTR(frame->positions));
	free(TAKE_PTR(frame->lacks_line));
}

/* Whether the frame owns an increment of the instruction at this address. */
static bool raises_at(const struct llvm_frame *frame, uint64_t address)
{
	const struct graph *graph = frame->route->graph;
	size_t low = 0;

	for (size_t high = graph->increment_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (graph->increments[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < graph->increment_count && graph->increments[low].address == address; low++)
		if (frame->counter_of[low] != LLVM_NO_COUNTER)
			return true;
	return false;
}

void llvm_frame_count_path(const struct llvm_frame *frame, uint64_t *terms)
{
	const struct graph_path *path = frame->route->site->path;
	uint64_t *counters = terms + LLVM_FIRST_COUNTER_TERM;

	memset(counters, 0, frame->mapping.counter_count * sizeof(*counters));
	for (size_t i = 0; i < path->increment_count; i++) {
		uint64_t counter = (path->increments[i].word - frame->counters_address) / 8;

		if (counter < frame->mapping.counter_count &&
		    raises_at(frame, path->increments[i].address))
			counters[counter] += path->increments[i].amount;
	}
	llvm_mapping_evaluate(&frame->mapping, terms);
}

void llvm_frame_fingerprint(const struct llvm_frame *frame, uint64_t *terms)
{
	for (uint64_t i = 0; i < frame->mapping.counter_count; i++)
		terms[LLVM_FIRST_COUNTER_TERM + i] = XXH3_64bits(&i, sizeof(i));
	llvm_mapping_evaluate(&frame->mapping, terms);
}

uint32_t llvm_frame_next_line(const struct llvm_frame *frame, uint32_t line)
{
	uint32_t next = 0;

	for (size_t i = 0; i < frame->route->graph->instruction_count; i++) {
		uint32_t own = LLVM_LINE(frame->positions[i]);

		if (own > line && (!next || own < next))
			next = own;
	}
	return next;
}

int llvm_frame_enter(const struct llvm_frame *frame, size_t place, int64_t entries, int64_t derived)
{
	return counts_append(frame->out, llvm_adjustment_index(frame->function, place, 0),
			     entries - derived);
}

int llvm_frame_cut(const struct llvm_frame *frame, size_t place, uint32_t line)
{
	const struct llvm_region *region = frame->places.items[place].region;
	uint32_t lines = line - LLVM_LINE(region->start);

	if (line <= LLVM_LINE(region->start) || line > LLVM_LINE(region->end) ||
	    lines >> LLVM_ADJUSTED_LINE_BITS)
		return 0;
	return counts_append(frame->out, llvm_adjustment_index(frame->function, place, lines), -1);
}
