#include "toolchain/llvm/calls/stand.h"

#include <errno.h>

#include "base/macros.h"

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

static bool holds(const struct llvm_stand *stand, const struct llvm_region *outer,
		  const struct llvm_region *inner)
{
	return !llvm_spot_is_before(&stand->order, llvm_start_of(inner), llvm_start_of(outer)) &&
	       llvm_spot_is_before(&stand->order, llvm_start_of(inner), llvm_end_of(outer));
}

/* The place of the first region of code after the text of the place `before`, up to `last`. */
static size_t next_code(const struct llvm_stand *stand, size_t before, size_t last)
{
	const struct llvm_place *places = stand->frame->places.items;
	size_t next = before + 1;

	while (next < last && (places[next].region->kind != LLVM_REGION_CODE ||
			       !llvm_stand_knows(stand, places[next].region) ||
			       holds(stand, places[before].region, places[next].region)))
		next++;
	return next;
}

/*
 * Whether the place `home` is the increment of a `for`, and has its count from the later `place`.
 * That is then the loop's body, or the last stretch of the body.
 */
static bool is_loop_increment(const struct llvm_stand *stand, size_t home, size_t place)
{
	const struct llvm_place *places = stand->frame->places.items;
	const struct llvm_region *increment = places[home].region, *region = places[place].region;

	if (holds(stand, increment, region))
		return false;

	size_t next = next_code(stand, home, place);
	const struct llvm_region *body = places[next].region, *gap = places[next - 1].region;
	const struct llvm_counter_facts *counter = llvm_stand_counter(stand, body->term);

	if (body != region)
		return counter && counter->home == body && holds(stand, body, region);
	/* Only the closing parenthesis lies between an increment and the way into the body. */
	if (gap->kind != LLVM_REGION_GAP || gap->term != body->term)
		gap = body;
	return gap->file == increment->file && increment->start != increment->end &&
	       gap->start >= increment->end && gap->start - increment->end <= 2;
}

/* A counter's home is the first region that has its count. Code is better than a branch or gap. */
static void find_homes(struct llvm_stand *stand)
{
	const struct llvm_places *places = &stand->frame->places;

	for (size_t i = 0; i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;
		struct llvm_counter_facts *counter = llvm_stand_counter(stand, region->term);

		if (!counter || !llvm_stand_knows(stand, region) ||
		    region->kind == LLVM_REGION_EXPANSION)
			continue;
		if (!counter->home || (region->kind == LLVM_REGION_CODE &&
				       (counter->home->kind != LLVM_REGION_CODE ||
					is_loop_increment(stand, counter->home_place, i)))) {
			counter->home = region;
			counter->home_place = i;
		}
	}
}

/*
 * Follows the code from the start of a block, or from an instruction in it, to the next increments
 * of the frame. With `avoided`, it passes all increments but that one instead. Returns 1 if it can
 * leave the function, 0 if not, or -ENOMEM.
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
		    (line != refused && !has_other_call(frame, line)))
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
 * The path is a shortest one, so it has passed an increment that the function can do without only
 * if the call depends on it. Lowers stand->call to the end of the text that does.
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

/* Sets the call's spot and the frontier. */
static int locate(struct llvm_stand *stand)
{
	const struct llvm_frame *frame = stand->frame;
	uint32_t file = frame->places.main_file;

	if (!frame->positions) {
		stand->call = (struct llvm_spot){file, UINT64_MAX};
		if (bound_by_counters(stand, (struct llvm_spot){file, 0}) < 0)
			return -ENOMEM;
		stand->frontier = stand->call;
		return 0;
	}

	uint64_t latest = find_latest_position(stand);
	const struct llvm_region *macro = macro_at(frame, frame->position);
	const struct llvm_region *last_macro = macro_at(frame, latest);

	stand->call = (struct llvm_spot){file, macro ? macro->end : frame->position + 1};
	if (macro && bound_by_counters(stand, llvm_start_of(macro)) < 0)
		return -ENOMEM;
	stand->frontier = (struct llvm_spot){file, last_macro ? last_macro->end : latest + 1};
	if (macro && last_macro == macro)
		stand->frontier = stand->call;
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
	find_homes(stand);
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
