#include "toolchain/llvm/calls/stand.h"

#include <errno.h>

#include "base/macros.h"
#include "toolchain/llvm/calls/homes.h"
#include "toolchain/llvm/calls/merged.h"

void llvm_stand_deinit(struct llvm_stand *stand)
{
	llvm_text_order_deinit(&stand->order);
	free(TAKE_PTR(stand->counters));
	free(TAKE_PTR(stand->open));
}

struct llvm_counter_facts *llvm_stand_counter(const struct llvm_stand *stand, uint32_t term)
{
	size_t counter = (size_t)term - LLVM_FIRST_COUNTER_TERM;

	return counter < stand->frame->mapping.counter_count ? &stand->counters[counter] : NULL;
}

bool llvm_stand_knows(const struct llvm_stand *stand, const struct llvm_region *region)
{
	return stand->order.files[region->file].depth && region->kind != LLVM_REGION_SKIPPED &&
	       region->kind != LLVM_REGION_DECISION;
}

bool llvm_stand_is_inside(const struct llvm_stand *stand, const struct llvm_region *region)
{
	return llvm_spot_is_before(&stand->order, llvm_start_of(region), stand->call) &&
	       !llvm_spot_is_before(&stand->order, llvm_end_of(region), stand->call);
}

size_t llvm_stand_counted_outcome(const struct llvm_stand *stand, const struct llvm_place *branch)
{
	return !llvm_stand_counter(stand, branch[0].term) &&
	       llvm_stand_counter(stand, branch[1].term);
}

bool llvm_stand_is_case(const struct llvm_stand *stand, const struct llvm_place *branch)
{
	const struct llvm_counter_facts *counter = llvm_stand_counter(stand, branch->term);

	/* A condition's counter is raised after its text, and a label's counter at the label. */
	return counter && counter->home && counter->home->file == branch->region->file &&
	       counter->home->start == branch->region->start;
}

/*
 * Follows the code from the start of a block, or from an instruction in it, to the next increments
 * of the frame. With `avoided`, it passes all increments but that one instead. Returns 1 if it can
 * then leave the function and cannot get to the call, 0 otherwise, or -ENOMEM.
 */
static int explore(struct llvm_stand *stand, uint32_t start, uint32_t instruction, uint32_t avoided)
{
	const struct llvm_frame *frame = stand->frame;
	const struct graph *graph = frame->route->graph;
	_cleanup_free_ uint32_t *queue = calloc(graph->block_count + 1, sizeof(*queue));
	_cleanup_free_ bool *is_queued = calloc(graph->block_count, sizeof(*is_queued));
	size_t count = 1;
	bool can_leave = false;

	if (!queue || !is_queued)
		return -ENOMEM;
	queue[0] = start;
	for (size_t next = 0; next < count; next++, instruction = 0) {
		const struct graph_block *block = &graph->blocks[queue[next]];
		uint32_t at = block->first_increment, end = at + block->increment_count;

		while (at < end && (frame->counter_of[at] == LLVM_NO_COUNTER ||
				    frame->route->instruction_of[at] < instruction ||
				    (avoided != GRAPH_NONE && at != avoided)))
			at++;
		if (avoided != GRAPH_NONE && queue[next] == frame->route->block &&
		    (at == end || frame->route->instruction_of[at] >= frame->route->instruction))
			return 0;
		if (at < end && avoided == GRAPH_NONE)
			stand->counters[frame->counter_of[at]].is_next = true;
		if (at < end)
			continue;
		can_leave |= block->exits;
		for (uint32_t i = 0; i < block->edge_count; i++) {
			const struct graph_edge *edge = &graph->edges[block->first_edge + i];

			if (!edge->is_exception && !TAKE(is_queued[edge->to], true))
				queue[count++] = edge->to;
		}
	}
	return can_leave;
}

/* The number of the path's last step that is surely before the call's text, or 0. */
static uint32_t find_last_step_before(const struct llvm_frame *frame)
{
	const struct llvm_route *route = frame->route;
	uint32_t last = 0;

	for (size_t i = 0; i < route->graph->instruction_count; i++)
		if (route->graph->instructions[i].is_call && frame->positions[i] &&
		    LLVM_LINE(frame->positions[i]) < LLVM_LINE(frame->position))
			last = MAX(last, route->order[i]);
	for (size_t i = 0; i < route->graph->increment_count; i++) {
		uint32_t instruction = route->instruction_of[i];

		if (frame->counter_of[i] != LLVM_NO_COUNTER &&
		    frame->positions[instruction] <= frame->position)
			last = MAX(last, route->order[instruction]);
	}
	return last;
}

/* Whether a line has a call that is not on the path. */
static bool has_other_call(const struct llvm_frame *frame, uint32_t line)
{
	const struct llvm_route *route = frame->route;

	for (size_t i = 0; i < route->graph->instruction_count; i++)
		if (LLVM_LINE(frame->positions[i]) == line && !route->order[i] &&
		    route->graph->instructions[i].is_call)
			return true;
	return false;
}

static bool is_branch(const struct graph *graph, uint32_t instruction)
{
	const struct graph_block *block =
		&graph->blocks[graph_block_at(graph, graph->instructions[instruction].address)];

	return instruction + 1 == block->first_instruction + block->instruction_count &&
	       block->edge_count > 1;
}

/*
 * The latest position on the way to the call. Only the path's last stretch counts, because an
 * unrolled loop has been further. And the compiler may have prepared a later call early.
 */
static uint64_t find_latest_position(struct llvm_stand *stand)
{
	const struct llvm_frame *frame = stand->frame;
	const struct llvm_route *route = frame->route;
	uint32_t since = find_last_step_before(frame), refused = 0;
	uint64_t latest = frame->position;

	for (size_t i = 0; i < route->graph->increment_count; i++)
		if (frame->counter_of[i] != LLVM_NO_COUNTER &&
		    route->order[route->instruction_of[i]] > since)
			stand->counters[frame->counter_of[i]].is_recent = true;
	for (size_t i = 0; i < route->graph->instruction_count; i++) {
		uint32_t line = LLVM_LINE(frame->positions[i]);

		if (route->order[i] <= since || frame->positions[i] <= latest)
			continue;
		if (line == LLVM_LINE(latest) || route->graph->instructions[i].is_call ||
		    is_branch(route->graph, i) || (line != refused && !has_other_call(frame, line)))
			latest = frame->positions[i];
		else
			refused = line;
	}
	return latest;
}

/* The use of a macro that begins at this position of the function's own file, or NULL. */
static const struct llvm_region *macro_at(const struct llvm_frame *frame, uint64_t position)
{
	for (size_t i = 0; i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;

		if (region->kind == LLVM_REGION_EXPANSION &&
		    region->file == frame->places.main_file && region->start <= position &&
		    position < region->end)
			return region;
	}
	return NULL;
}

static void lower(const struct llvm_stand *stand, struct llvm_spot *spot, struct llvm_spot bound)
{
	if (llvm_spot_is_before(&stand->order, bound, *spot))
		*spot = bound;
}

static void raise_to(const struct llvm_stand *stand, struct llvm_spot *spot, struct llvm_spot bound)
{
	if (llvm_spot_is_before(&stand->order, *spot, bound))
		*spot = bound;
}

/* The frame's last increment on the path that comes before step `limit`, or GRAPH_NONE. */
static uint32_t increment_before(const struct llvm_frame *frame, uint32_t limit)
{
	const struct llvm_route *route = frame->route;
	uint32_t found = GRAPH_NONE, latest = 0;

	for (uint32_t i = 0; i < route->graph->increment_count; i++) {
		uint32_t order = route->order[route->instruction_of[i]];

		if (frame->counter_of[i] != LLVM_NO_COUNTER && route->graph->increments[i].amount &&
		    order > latest && order < limit) {
			latest = order;
			found = i;
		}
	}
	return found;
}

/*
 * If the function can do without an increment, and the call cannot, lowers stand->call to the end
 * of the text that depends on it.
 */
static int bound_by_last_counter(struct llvm_stand *stand, uint32_t increment, struct llvm_spot low)
{
	const struct llvm_frame *frame = stand->frame;
	_cleanup_free_ uint64_t *terms =
		calloc(llvm_mapping_term_count(&frame->mapping), sizeof(*terms));
	int r = terms ? explore(stand, frame->route->graph->entry, 0, increment) : -ENOMEM;
	struct llvm_spot end = low;

	if (r <= 0)
		return r;
	terms[LLVM_FIRST_COUNTER_TERM + frame->counter_of[increment]] = 1;
	llvm_mapping_evaluate(&frame->mapping, terms);
	for (size_t i = 0; i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;

		if (region->kind == LLVM_REGION_CODE && llvm_stand_knows(stand, region) &&
		    (int64_t)terms[region->term] > 0)
			raise_to(stand, &end, llvm_end_of(region));
	}
	if (llvm_spot_is_before(&stand->order, low, end))
		lower(stand, &stand->call, end);
	return 0;
}

/* Lowers stand->call as far as the counters show. The call is known to lie after `low`. */
static int bound_by_counters(struct llvm_stand *stand, struct llvm_spot low)
{
	const struct llvm_frame *frame = stand->frame;
	uint32_t last = increment_before(frame, UINT32_MAX);
	const struct llvm_region *home =
		last == GRAPH_NONE ? NULL : stand->counters[frame->counter_of[last]].home;

	if (home && !llvm_spot_is_before(&stand->order, llvm_start_of(home), low)) {
		low = llvm_start_of(home);
		if (bound_by_last_counter(stand, last, low) < 0)
			return -ENOMEM;
	}
	for (size_t i = 0; i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;
		const struct llvm_counter_facts *counter = llvm_stand_counter(stand, region->term);

		if (counter && counter->is_next && llvm_region_affects_lines(region) &&
		    llvm_stand_knows(stand, region) &&
		    llvm_spot_is_before(&stand->order, low, llvm_start_of(counter->home)) &&
		    llvm_spot_is_before(&stand->order, low, llvm_start_of(region)))
			lower(stand, &stand->call, llvm_start_of(region));
	}
	return 0;
}

/* For a call that lies somewhere between two positions. */
static int locate_between(struct llvm_stand *stand, uint64_t low, uint64_t high)
{
	uint32_t file = stand->frame->places.main_file;

	stand->call = (struct llvm_spot){file, high};
	if (bound_by_counters(stand, (struct llvm_spot){file, low}) < 0)
		return -ENOMEM;
	stand->frontier = stand->call;
	return 0;
}

/* Code without a line that follows an increment has entered that counter's region. */
static void enter_last_home(struct llvm_stand *stand)
{
	const struct llvm_frame *frame = stand->frame;
	uint32_t last = increment_before(frame, UINT32_MAX);
	const struct llvm_counter_facts *counter =
		last == GRAPH_NONE ? NULL : &stand->counters[frame->counter_of[last]];

	if (!frame->lacks_line[frame->route->instruction] || !counter || !counter->home)
		return;
	for (size_t i = 0; i < frame->route->graph->instruction_count; i++)
		if (frame->positions[i] &&
		    frame->route->order[i] >
			    frame->route->order[frame->route->instruction_of[last]])
			return;

	struct llvm_spot inside = {counter->home->file, counter->home->start + 1};

	if (counter->home->kind == LLVM_REGION_CODE) {
		raise_to(stand, &stand->call, inside);
		raise_to(stand, &stand->frontier, inside);
	}
}

/* Sets the call's spot and the frontier. */
static int locate(struct llvm_stand *stand)
{
	const struct llvm_frame *frame = stand->frame;
	uint32_t file = frame->places.main_file;
	struct llvm_merging merging;

	if (!frame->positions)
		return locate_between(stand, 0, UINT64_MAX);
	if (llvm_merging_find(frame, &merging) < 0)
		return -ENOMEM;
	stand->is_near_merged_call = merging.is_behind || merging.is_ahead;

	uint64_t latest = find_latest_position(stand);

	if (merging.is_behind)
		return locate_between(stand, frame->position, merging.next_position);

	const struct llvm_region *macro = macro_at(frame, frame->position);
	const struct llvm_region *last_macro = macro_at(frame, latest);

	stand->is_in_macro = macro;
	stand->macro_name_end = macro ? macro->end : 0;
	stand->call = (struct llvm_spot){file, macro ? macro->end : frame->position + 1};
	if (macro && bound_by_counters(stand, llvm_start_of(macro)) < 0)
		return -ENOMEM;
	stand->frontier = (struct llvm_spot){file, last_macro ? last_macro->end : latest + 1};
	if (macro && last_macro == macro)
		stand->frontier = stand->call;
	enter_last_home(stand);
	return 0;
}

int llvm_stand_init(struct llvm_stand *stand, const struct llvm_frame *frame)
{
	*stand = (struct llvm_stand){
		.frame = frame,
		.open = calloc(frame->places.count, sizeof(const struct llvm_region *)),
		.counters = calloc(frame->mapping.counter_count + 1, sizeof(*stand->counters)),
	};
	if (!stand->open || !stand->counters ||
	    llvm_text_order_init(&stand->order, &frame->mapping, &frame->places) < 0 ||
	    explore(stand, frame->route->block, frame->route->instruction, GRAPH_NONE) < 0)
		return -ENOMEM;
	llvm_homes_find(stand);
	if (locate(stand) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;

		if (region->kind == LLVM_REGION_CODE && llvm_stand_knows(stand, region) &&
		    llvm_stand_is_inside(stand, region))
			stand->open[stand->open_count++] = region;
	}
	return 0;
}
