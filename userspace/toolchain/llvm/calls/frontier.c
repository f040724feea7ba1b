#include "toolchain/llvm/calls/frontier.h"

#include "base/macros.h"

#define LET_COLUMNS 4	 /* "let " has no region */
#define EQUALS_COLUMNS 3 /* nor has the " = " after the name */

struct frontier {
	const struct llvm_tour *tour;
	uint64_t call;	   /* the position of the path's last call */
	uint32_t since;	   /* the steps of the path up to this one came before that call's line */
	uint64_t position; /* the latest that is known so far */
};

static bool is_call_on_path(const struct llvm_route *route, uint32_t instruction)
{
	return route->graph->instructions[instruction].is_call &&
	       llvm_is_on_path(route, instruction);
}

static uint32_t step_of(const struct llvm_route *route, uint32_t instruction)
{
	return instruction == route->instruction ? UINT32_MAX : route->order[instruction];
}

/* Before its first increment, a function stores the constants of all its lines. */
static uint32_t end_of_prologue(const struct llvm_frame *frame)
{
	const struct llvm_route *route = frame->route;
	const struct graph_block *entry = &route->graph->blocks[route->graph->entry];

	for (uint32_t i = entry->first_increment;
	     i < entry->first_increment + entry->increment_count; i++) {
		uint32_t step = route->order[route->instruction_of[i]];

		if (frame->counter_of[i] != LLVM_NO_COUNTER)
			return step ? step : UINT32_MAX - 1;
	}
	return 0;
}

/* Only the calls since the last one on an earlier line count: an unrolled loop has been further. */
static void follow_calls(struct frontier *frontier)
{
	const struct llvm_route *route = frontier->tour->frame->route;
	const struct counts *code = &frontier->tour->index.code;
	const struct count *end = code->items + code->count;
	uint32_t latest = 0;

	frontier->call = frontier->tour->index.first;
	frontier->since = end_of_prologue(frontier->tour->frame);
	for (const struct count *at = code->items; at < end; at++) {
		if (is_call_on_path(route, at->value) && step_of(route, at->value) > latest) {
			latest = step_of(route, at->value);
			frontier->call = at->index;
		}
	}
	frontier->position = frontier->call;
	for (const struct count *at = code->items; at < end; at++) {
		if (!is_call_on_path(route, at->value))
			continue;
		if (LLVM_LINE(at->index) < LLVM_LINE(frontier->call))
			frontier->since = MAX(frontier->since, step_of(route, at->value));
		else if (step_of(route, at->value) > frontier->since)
			frontier->position = at->index;
	}
}

/* The latest position in a line that the path has passed lately, or 0. */
static uint64_t latest_in_line(const struct frontier *frontier, uint32_t line)
{
	const struct llvm_route *route = frontier->tour->frame->route;
	struct count_range code = counts_range(&frontier->tour->index.code, llvm_position(line, 0),
					       llvm_position(line, UINT32_MAX));
	uint64_t latest = 0;

	for (; code.next != code.end; code.next++)
		if (step_of(route, code.next->value) > frontier->since)
			latest = code.next->index;
	return latest;
}

/* Whether the tour has to pass a place after the frontier, if it has not done so yet. */
static bool is_next(const struct frontier *frontier, const bool *is_exit, size_t index)
{
	const struct llvm_tour *tour = frontier->tour;
	const struct llvm_place *place = &tour->frame->places.items[index];

	return llvm_is_own_code(&tour->frame->places, index) && !is_exit[index] &&
	       place->region->end > frontier->position &&
	       (!tour->is_whole || (int64_t)tour->total[place->term] > 0);
}

/*
 * Goes on through the lines whose other instructions have run. In a call, those are its arguments.
 * Elsewhere they are all since the last call, and the optimiser may have mixed them.
 */
static void follow_lines(struct frontier *frontier, const bool *is_exit)
{
	const struct llvm_frame *frame = frontier->tour->frame;
	bool is_in_call = frame->route->site->is_in_call &&
			  frame->positions[frame->route->instruction] == frontier->call;
	uint32_t line = LLVM_LINE(frontier->position) - !is_in_call;

	for (size_t i = 0; i < frame->places.count; i++) {
		if (!is_next(frontier, is_exit, i) ||
		    LLVM_LINE(frame->places.items[i].region->start) <= line)
			continue;
		line = LLVM_LINE(frame->places.items[i].region->start);

		struct llvm_evidence code =
			llvm_evidence_between(&frontier->tour->index, llvm_position(line, 0),
					      llvm_position(line, UINT32_MAX));
		uint64_t latest = latest_in_line(frontier, line);

		if (is_in_call && code.has_code && (code.is_ahead || !code.is_on_path))
			return;
		if (latest)
			frontier->position = MAX(MAX(frontier->position, latest),
						 frame->places.items[i].region->start);
		if (code.has_call_ahead && line > LLVM_LINE(frontier->call))
			return;
	}
}

/* The column at which the statement of the call begins, going by the first place of its line. */
static uint32_t statement_column(const struct llvm_place *first, const struct llvm_place *end,
				 uint64_t call)
{
	uint32_t column = LLVM_COLUMN(first->region->start);
	bool is_let = first + 1 < end && first->region->end <= call &&
		      first[1].region->start >= first->region->end + EQUALS_COLUMNS;

	return is_let && column > LET_COLUMNS ? column - LET_COLUMNS : column;
}

/*
 * An argument that is a plain name has no code, and nor has a `break` after the call. Only their
 * layout tells them apart: an argument stands further in than its statement, alone on its line.
 */
static void follow_arguments(struct frontier *frontier)
{
	const struct llvm_tour *tour = frontier->tour;
	const struct llvm_places *places = &tour->frame->places;
	const struct llvm_place *place = places->items, *end = place + places->count;

	while (place < end && LLVM_LINE(place->region->start) < LLVM_LINE(frontier->call))
		place++;
	if (place == end || LLVM_LINE(place->region->start) != LLVM_LINE(frontier->call))
		return;

	uint32_t column = statement_column(place, end, frontier->call);

	for (place++; place < end; place++) {
		const struct llvm_region *region = place->region;

		if (LLVM_LINE(region->start) <= LLVM_LINE(frontier->position))
			continue;
		if (tour->fingerprints[place->term] != tour->fingerprints[place[-1].term] ||
		    LLVM_COLUMN(region->start) <= column ||
		    (place + 1 < end &&
		     LLVM_LINE(place[1].region->start) == LLVM_LINE(region->start)) ||
		    llvm_evidence_between(&tour->index, llvm_position(LLVM_LINE(region->start), 0),
					  llvm_position(LLVM_LINE(region->start), UINT32_MAX))
			    .has_code)
			return;
		frontier->position = region->start;
	}
}

/* Goes on through the names in the frontier's line, which have no code to show that they ran. */
static void follow_names(struct frontier *frontier)
{
	const struct llvm_tour *tour = frontier->tour;
	const struct llvm_places *places = &tour->frame->places;

	for (size_t i = 1; i < places->count; i++) {
		const struct llvm_place *place = &places->items[i];
		const struct llvm_region *region = place->region;

		if (region->start <= frontier->position)
			continue;
		if (LLVM_LINE(region->start) != LLVM_LINE(frontier->position) ||
		    tour->fingerprints[place->term] != tour->fingerprints[place[-1].term] ||
		    llvm_evidence_between(&tour->index, region->start, region->end).has_call_ahead)
			return;
		frontier->position = region->start;
	}
}

uint64_t llvm_frontier_find(const struct llvm_tour *tour, const bool *is_exit)
{
	struct frontier frontier = {.tour = tour};

	follow_calls(&frontier);
	follow_lines(&frontier, is_exit);
	if (tour->frame->route->site->is_in_call)
		follow_arguments(&frontier);
	follow_names(&frontier);
	return frontier.position;
}
