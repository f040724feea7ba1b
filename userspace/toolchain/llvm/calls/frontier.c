#include "toolchain/llvm/calls/frontier.h"

#include "base/macros.h"

#define LET_COLUMNS 4	 /* "let " has no region */
#define EQUALS_COLUMNS 3 /* nor has the " = " after the name */

struct frontier {
	const struct llvm_tour *tour;
	uint64_t call; /* the position of the path's last call that has one */
	uint32_t call_step;
	bool has_unplaced_call; /* after that one */
	uint32_t since;	   /* the steps of the path up to this one came before that call's line */
	uint32_t until;	   /* and those after this one are later turns of an unrolled loop */
	uint64_t position; /* the latest that is known so far */
};

static bool is_call_on_path(const struct llvm_route *route, uint32_t instruction)
{
	return route->graph->instructions[instruction].is_call &&
	       llvm_is_on_path(route, instruction);
}

static bool is_in_placed_call(const struct frontier *frontier)
{
	return frontier->call_step == UINT32_MAX;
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

static bool is_entered_again(const struct llvm_tour *tour, uint64_t position)
{
	const struct llvm_places *places = &tour->frame->places;
	int64_t total = 0;

	for (size_t i = 0; i < places->count && places->items[i].region->start <= position; i++)
		if (llvm_is_own_code(places, i) && position < places->items[i].region->end)
			total = tour->total[places->items[i].term];
	return total > 1;
}

/* An unrolled loop has been further in its earlier turns, so the call's first copy serves best. */
static uint32_t find_first_copy(const struct frontier *frontier)
{
	const struct llvm_route *route = frontier->tour->frame->route;
	struct count_range code =
		counts_range(&frontier->tour->index.code, frontier->call, frontier->call + 1);
	uint32_t first = UINT32_MAX;

	if (!is_entered_again(frontier->tour, frontier->call))
		return first;
	for (; code.next != code.end; code.next++)
		if (is_call_on_path(route, code.next->value) &&
		    step_of(route, code.next->value) < frontier->call_step)
			first = MIN(first, step_of(route, code.next->value));
	return first;
}

/* Only the calls since the last one on an earlier line can be the call's arguments. */
static void follow_calls(struct frontier *frontier)
{
	const struct llvm_route *route = frontier->tour->frame->route;
	const struct counts *code = &frontier->tour->index.code;
	const struct count *end = code->items + code->count;

	frontier->call = frontier->tour->index.first;
	frontier->since = end_of_prologue(frontier->tour->frame);
	for (const struct count *at = code->items; at < end; at++) {
		if (is_call_on_path(route, at->value) &&
		    step_of(route, at->value) > frontier->call_step) {
			frontier->call_step = step_of(route, at->value);
			frontier->call = at->index;
		}
	}
	frontier->position = frontier->call;
	frontier->until = is_in_placed_call(frontier) ? find_first_copy(frontier) : UINT32_MAX;
	for (const struct count *at = code->items; at < end; at++) {
		if (!is_call_on_path(route, at->value) ||
		    step_of(route, at->value) > frontier->until)
			continue;
		if (LLVM_LINE(at->index) < LLVM_LINE(frontier->call))
			frontier->since = MAX(frontier->since, step_of(route, at->value));
		else if (step_of(route, at->value) > frontier->since)
			frontier->position = at->index;
	}
}

static struct llvm_evidence evidence_of_line(const struct frontier *frontier, uint32_t line)
{
	return llvm_evidence_between(&frontier->tour->index, llvm_position(line, 0),
				     llvm_position(line, UINT32_MAX));
}

/* The first line below `line` that has code, or 0. */
static uint32_t next_line(const struct frontier *frontier, uint32_t line)
{
	struct count_range code = counts_range(&frontier->tour->index.code,
					       llvm_position(line, UINT32_MAX), UINT64_MAX);

	return code.next == code.end ? 0 : LLVM_LINE(code.next->index);
}

/* The latest position in a line that the path has passed lately, or 0. */
static uint64_t latest_in_line(const struct frontier *frontier, uint32_t line)
{
	const struct llvm_route *route = frontier->tour->frame->route;
	struct count_range code = counts_range(&frontier->tour->index.code, llvm_position(line, 0),
					       llvm_position(line, UINT32_MAX));
	uint64_t latest = 0;

	for (; code.next != code.end; code.next++)
		if (step_of(route, code.next->value) > frontier->since &&
		    step_of(route, code.next->value) <= frontier->until)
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
 * Goes on into a line whose other instructions have run. In a call, those are its arguments.
 * Elsewhere they are all since the last call, and the optimiser may have mixed them. Returns
 * whether the path can have got further.
 */
static bool follow_line(struct frontier *frontier, const struct llvm_region *region, uint32_t line)
{
	struct llvm_evidence code = evidence_of_line(frontier, line);
	uint64_t latest = latest_in_line(frontier, line);
	bool is_unrun = code.has_code && !code.is_on_path && line == LLVM_LINE(region->start);

	if (is_in_placed_call(frontier) && (code.is_ahead || is_unrun))
		return false;
	if (latest)
		frontier->position = MAX(MAX(frontier->position, latest), region->start);
	return !code.has_call_ahead || line == LLVM_LINE(frontier->call);
}

static void follow_lines(struct frontier *frontier, const bool *is_exit)
{
	const struct llvm_places *places = &frontier->tour->frame->places;
	uint32_t line = LLVM_LINE(frontier->position) + is_in_placed_call(frontier);

	for (size_t i = 0; i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;

		if (!is_next(frontier, is_exit, i))
			continue;
		line = MAX(line, LLVM_LINE(region->start));
		for (; line && line <= LLVM_LINE(region->end); line = next_line(frontier, line))
			if (!follow_line(frontier, region, line))
				return;
		if (!line)
			return;
	}
}

/* Whether a place has the count of the code before it. Outcomes of branches may stand between. */
static bool continues_run(const struct llvm_tour *tour, const struct llvm_place *place)
{
	const struct llvm_place *before = place - 1;

	while (before > tour->frame->places.items && before->region->kind != LLVM_REGION_CODE)
		before--;
	return tour->fingerprints[place->term] == tour->fingerprints[before->term];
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
	uint32_t coded = next_line(frontier, LLVM_LINE(frontier->position));

	for (place++; place < end; place++) {
		const struct llvm_region *region = place->region;

		if (LLVM_LINE(region->start) <= LLVM_LINE(frontier->position))
			continue;
		if (!continues_run(tour, place) || LLVM_COLUMN(region->start) <= column ||
		    (place + 1 < end &&
		     LLVM_LINE(place[1].region->start) == LLVM_LINE(region->start)) ||
		    (coded && coded <= LLVM_LINE(region->start)))
			return;
		frontier->position = region->start;
	}
}

/* A line counts once even where a child begins in it, so the rest of its straight code counts. */
static void finish_line(struct frontier *frontier)
{
	const struct llvm_tour *tour = frontier->tour;
	const struct llvm_places *places = &tour->frame->places;

	for (size_t i = 1; i < places->count; i++) {
		const struct llvm_place *place = &places->items[i];

		if (!llvm_is_own_code(places, i) || place->region->start <= frontier->position)
			continue;
		if (LLVM_LINE(place->region->start) != LLVM_LINE(frontier->position))
			return;
		/* Code that two parts of a line share has column 0. */
		if (LLVM_COLUMN(frontier->position) && !continues_run(tour, place))
			return;
		frontier->position = place->region->start;
	}
}

/* Whether the path's last call has no position in the function's text. */
static bool ends_unplaced(const struct frontier *frontier)
{
	const struct llvm_frame *frame = frontier->tour->frame;
	const struct llvm_route *route = frame->route;
	uint32_t entered = UINT32_MAX - 1;

	/* Earlier calls are those of the function that this one was inlined into. */
	for (uint32_t i = 0; i < route->graph->instruction_count; i++)
		if (frame->positions[i] && route->order[i])
			entered = MIN(entered, route->order[i]);
	for (uint32_t i = 0; i < route->graph->instruction_count; i++)
		if (is_call_on_path(route, i) &&
		    step_of(route, i) > MAX(frontier->call_step, entered))
			return true;
	return false;
}

/* The last instruction of the way on may be a tail call. */
static bool is_call_ahead(const struct llvm_tour *tour, uint32_t instruction)
{
	const struct graph *graph = tour->frame->route->graph;

	if (!tour->index.is_ahead[instruction])
		return false;

	const struct graph_block *last =
		&graph->blocks[tour->way_on.blocks[tour->way_on.count - 1]];

	return graph->instructions[instruction].is_call ||
	       instruction == last->first_instruction + last->instruction_count - 1;
}

/*
 * The start of a region's first line below the last placed call that has code ahead. In an unplaced
 * call only a call will do, since the use of its result is ahead too.
 */
static uint64_t find_code_ahead(const struct frontier *frontier, const struct llvm_region *region)
{
	uint64_t start = MAX(llvm_position(LLVM_LINE(region->start), 0),
			     llvm_position(LLVM_LINE(frontier->call), UINT32_MAX));
	uint64_t end = MAX(start, llvm_position(LLVM_LINE(region->end), UINT32_MAX));
	struct count_range code = counts_range(&frontier->tour->index.code, start, end);

	for (; code.next != code.end; code.next++)
		if (frontier->has_unplaced_call ? is_call_ahead(frontier->tour, code.next->value)
						: frontier->tour->index.is_ahead[code.next->value])
			return llvm_position(LLVM_LINE(code.next->index), 0);
	return UINT64_MAX;
}

/*
 * Code has no position when several lines share it, or when it is part of a macro. It lies above
 * the next code that has one. The latest such text is taken, so that no line is lost. Returns
 * whether there was no choice of lines.
 */
static bool follow_unplaced(struct frontier *frontier, const bool *is_exit)
{
	const struct llvm_places *places = &frontier->tour->frame->places;
	/* The last place is the closing brace. */
	uint64_t limit = places->items[places->count - 1].region->start;
	size_t lines = 0;

	for (size_t i = 0; i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;

		if (!is_next(frontier, is_exit, i))
			continue;
		limit = MIN(limit, find_code_ahead(frontier, region));
		if (region->start >= limit)
			break;
		lines += LLVM_LINE(region->start) > LLVM_LINE(frontier->position);
		frontier->position = MAX(frontier->position, MIN(region->end, limit) - 1);
	}
	return lines < 2;
}

uint64_t llvm_frontier_find(const struct llvm_tour *tour, const bool *is_exit, bool *is_sure)
{
	const struct llvm_route *route = tour->frame->route;
	struct frontier frontier = {.tour = tour};

	*is_sure = true;
	follow_calls(&frontier);
	follow_lines(&frontier, is_exit);
	frontier.has_unplaced_call = ends_unplaced(&frontier);
	if (frontier.has_unplaced_call ||
	    (!route->site->is_in_call && tour->frame->lacks_line[route->instruction]))
		*is_sure = follow_unplaced(&frontier, is_exit);
	else if (route->site->is_in_call)
		follow_arguments(&frontier);
	finish_line(&frontier);
	return frontier.position;
}
