/*
 * A selector (see graph.h) is found by running on from the address with the constants of one path.
 * A place qualifies if its constant decides a branch before anything is counted, and another path
 * leaves another constant there. It may be one of the program's own variables. That does no harm,
 * since the path that agrees with it is only the truer one.
 */
#include <errno.h>

#include "base/macros.h"
#include "toolchain/code/graph/path.h"

#define MAX_BLOCKS_AHEAD 32

struct lookahead {
	const struct graph *graph;
	uint64_t address;
	struct values values;
	struct state start; /* at the address */
	struct graph_path path;
};

static void lookahead_deinit(struct lookahead *ahead)
{
	values_deinit(&ahead->values);
	graph_path_deinit(&ahead->path);
}

/* Says where a stack has the place. False if that is not known. */
static bool locate(const struct graph *graph, int32_t place, struct graph_selector *out)
{
	static const uint8_t x86_64_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
	const struct elf_file *file = graph->flow->values.image->file;
	int32_t number = place - 1;

	if (place > 0 && number < REGISTER_STACK) {
		if (file->machine == EM_X86_64 && number < (int32_t)ARRAY_SIZE(x86_64_numbers))
			number = x86_64_numbers[number];
		*out = (struct graph_selector){SELECTOR_IN_REGISTER, number, place};
		return true;
	}
	if (!state_slot_offset(place, &number))
		return false;
	/* On x86 the call has pushed the return address. */
	if (file->machine != EM_AARCH64)
		number -= file->pointer_size;
	*out = (struct graph_selector){SELECTOR_ON_STACK, number, place};
	return true;
}

/* 1 if another path leaves another constant in the place, 0 if none does, or -ENOMEM. */
static int can_differ(struct lookahead *ahead, int32_t place)
{
	struct value value = state_at(&ahead->start, place);
	struct path_demand other = {place, value.offset, true};
	struct state end;

	if (value.kind != VALUE_NUMBER)
		return 0;

	int r = path_find(ahead->graph, ahead->address, &other, &ahead->path, &end);

	return r == -ENOMEM ? r : r == 0;
}

/* Runs a block's instructions that have not finished at `from`. Returns its last. */
static const struct instruction *run_from(const struct graph *graph,
					  const struct graph_block *block, uint64_t from,
					  struct state *state)
{
	const struct listing *listing = &graph->flow->listing;
	const struct instruction *at = &listing->instructions[block->first_instruction];

	for (size_t i = 0; i < block->instruction_count; i++)
		if (at[i].address + at[i].size > from)
			state_step(state, listing, &at[i], NULL);
	return &at[block->instruction_count - 1];
}

/*
 * The one block that can follow; or GRAPH_NONE. Sets *decider to the origin of the constant that
 * rules out the others.
 */
static uint32_t follow(const struct graph *graph, const struct graph_block *block,
		       const struct instruction *last, const struct state *state, int32_t *decider)
{
	uint32_t next = GRAPH_NONE;

	*decider = 0;
	for (size_t i = 0; i < block->edge_count; i++) {
		const struct graph_edge *edge = &graph->edges[block->first_edge + i];
		int32_t origin;

		if (edge->is_exception)
			continue;
		if (path_contradicts(state, last, graph->blocks[edge->to].start, &origin))
			*decider = origin;
		else if (next != GRAPH_NONE)
			return GRAPH_NONE;
		else
			next = edge->to;
	}
	return next;
}

static int look_ahead(struct lookahead *ahead, struct graph_selector *out)
{
	const struct graph *graph = ahead->graph;
	uint32_t index = graph_block_at(graph, ahead->address);
	struct state state = ahead->start;
	struct graph_selector found;

	state.values = &ahead->values;
	for (size_t i = 0; i < MAX_BLOCKS_AHEAD && index != GRAPH_NONE; i++) {
		const struct graph_block *block = &graph->blocks[index];
		int32_t place;

		if (i && block->increment_count)
			break;
		index = follow(graph, block, run_from(graph, block, i ? 0 : ahead->address, &state),
			       &state, &place);

		int r = place && locate(graph, place, &found) ? can_differ(ahead, place) : 0;

		if (r > 0)
			*out = found;
		if (r)
			return MIN(r, 0);
	}
	return 0;
}

int graph_find_selector(const struct graph *graph, uint64_t address, struct graph_selector *out)
{
	_cleanup_(lookahead_deinit) struct lookahead ahead = {
		.graph = graph, .address = address, .values.image = graph->flow->values.image};
	int r = path_find(graph, address, NULL, &ahead.path, &ahead.start);

	*out = (struct graph_selector){0};
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	return look_ahead(&ahead, out);
}

int graph_find_selected_path(const struct graph *graph, uint64_t address,
			     const struct graph_selector *selector, uint8_t value,
			     struct graph_path *path)
{
	struct state end;

	return path_find(graph, address, &(struct path_demand){selector->place, value, false}, path,
			 &end);
}
