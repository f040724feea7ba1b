#include "toolchain/llvm/calls/tour.h"

#include <errno.h>

#include "base/macros.h"
#include "toolchain/code/symbol_name.h"

#define MAX_TRIES 64

void llvm_tour_deinit(struct llvm_tour *tour)
{
	llvm_onward_deinit(&tour->onward);
	llvm_code_index_deinit(&tour->index);
	llvm_stretch_deinit(&tour->way_on);
	free(tour->derived);
}

static bool is_check(const struct elf_file *file, uint64_t address)
{
	static const char *const parts[] = {
		"panic_const",	      "panic_bounds_check", "pointer_dereference",
		"panic_invalid_enum", "panic_in_cleanup",   "panic_cannot_unwind",
	};
	_cleanup_free_ char *name = symbol_name_find(file, address);

	for (size_t i = 0; name && i < ARRAY_SIZE(parts); i++)
		if (strstr(name, "4core9panicking") && strstr(name, parts[i]))
			return true;
	return false;
}

bool llvm_tour_may_end_at(struct llvm_tour *tour, uint32_t index)
{
	const struct graph *graph = tour->frame->route->graph;
	const struct graph_block *block = &graph->blocks[index];
	struct llvm_tour_callee *known = &tour->callees[block->callee / 16 % LLVM_TOUR_CALLEES];

	if (!block->exits ||
	    !graph->instructions[block->first_instruction + block->instruction_count - 1].is_call)
		return false;
	if (!block->callee)
		return true;
	if (known->address != block->callee)
		*known = (struct llvm_tour_callee){block->callee,
						   is_check(graph->file, block->callee)};
	return !known->is_check;
}

static bool has_negative(const struct llvm_tour *tour, const uint64_t *terms)
{
	const struct llvm_places *places = &tour->frame->places;

	for (size_t i = 0; i < places->count; i++)
		if (llvm_is_own_code(places, i) && (int64_t)terms[places->items[i].term] < 0)
			return true;
	return false;
}

bool llvm_tour_is_possible(const struct llvm_tour *tour, const uint64_t *terms)
{
	return !has_negative(tour, terms) &&
	       (terms[tour->frame->places.items->term] || tour->is_resumed);
}

/* The number of regions whose counts contradict the calls that the tour passes. */
static size_t count_misfits(const struct llvm_tour *tour)
{
	const struct llvm_places *places = &tour->frame->places;
	size_t misfits = 0;

	/* The first place is the function's head, which has the calls that end an unwinding. */
	for (size_t i = 1; i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;

		/* A region may hold others, and a closing brace has the drops of every way. */
		if (!llvm_is_own_code(places, i) || region->end == region->start + 1 ||
		    (i + 1 < places->count && places->items[i + 1].region->start < region->end))
			continue;

		struct llvm_evidence code =
			llvm_evidence_between(&tour->index, region->start, region->end);

		if (!tour->total[region->term] && (code.has_call_on_path || code.has_call_ahead))
			misfits++;
		if (tour->total[region->term] && code.has_call && !code.is_on_path &&
		    !code.is_ahead && (tour->way_on.count || region->end <= tour->frame->position))
			misfits++;
	}
	return misfits;
}

/*
 * Whether a tour that has not entered the function can be that of an async one, going on. Such a
 * tour polls in the region of its `.await`, which an earlier tour has entered.
 */
static bool is_resumption(const struct llvm_tour *tour)
{
	const struct llvm_route *route = tour->frame->route;
	const struct llvm_stretch *way = &tour->way_on;

	return way->count && route->graph->blocks[way->blocks[way->count - 1]].returns &&
	       way->start.block == route->block && count_misfits(tour) <= 1;
}

/* Counts the tour along tour->way_on. Returns whether it is possible. */
static bool count(struct llvm_tour *tour)
{
	const struct llvm_frame *frame = tour->frame;

	memcpy(tour->total, tour->derived,
	       llvm_mapping_term_count(&frame->mapping) * sizeof(*tour->total));

	bool is_known = llvm_stretch_count(&tour->way_on, frame, false, tour->total);

	llvm_mapping_evaluate(&frame->mapping, tour->total);
	llvm_code_index_set_way_on(&tour->index, &tour->way_on);
	tour->is_resumed = !tour->total[frame->places.items->term];
	return is_known && !has_negative(tour, tour->total) &&
	       (!tour->is_resumed || is_resumption(tour));
}

static bool try_return(struct llvm_tour *tour)
{
	uint32_t block = llvm_onward_nearest_return(&tour->onward);

	if (block == GRAPH_NONE)
		return false;
	llvm_onward_trace(&tour->onward, block, &tour->way_on);
	return count(tour);
}

static bool try_other_ends(struct llvm_tour *tour)
{
	size_t tries = 0;

	for (uint32_t i = 0; i < tour->frame->route->graph->block_count && tries < MAX_TRIES; i++) {
		if (!llvm_onward_reaches(&tour->onward, i) || !llvm_tour_may_end_at(tour, i))
			continue;
		tries++;
		llvm_onward_trace(&tour->onward, i, &tour->way_on);
		if (count(tour) && !count_misfits(tour))
			return true;
	}
	return false;
}

/* In a loop without a way out, or before one, the path is a tour by itself. */
static bool try_endless_loop(struct llvm_tour *tour)
{
	const struct llvm_route *route = tour->frame->route;

	if (route->graph->blocks[route->block].exits ||
	    llvm_onward_nearest_return(&tour->onward) != GRAPH_NONE)
		return false;
	tour->way_on.count = 0;
	return count(tour) && !count_misfits(tour);
}

static bool raises_after(const struct llvm_frame *frame, uint32_t order)
{
	for (size_t i = 0; i < frame->route->graph->increment_count; i++)
		if (frame->counter_of[i] != LLVM_NO_COUNTER &&
		    frame->route->order[frame->route->instruction_of[i]] > order)
			return true;
	return false;
}

/* The call may lie on a side track that rustc does not count. This goes on from where that began.
 */
static bool try_from_earlier_branch(struct llvm_tour *tour)
{
	const struct llvm_route *route = tour->frame->route;
	const struct graph_path *path = route->site->path;
	size_t tries = 0;

	for (size_t step = path->count - 1; step > 0 && tries < MAX_TRIES; step--) {
		const struct graph_block *block = &route->graph->blocks[path->blocks[step - 1]];
		uint32_t last = block->first_instruction + block->instruction_count - 1;
		struct llvm_code_point branch = {path->blocks[step - 1], last + 1};

		if (block->edge_count < 2)
			continue;
		tries++;
		if (raises_after(tour->frame, route->order[last]) ||
		    !llvm_onward_search(&tour->onward, branch, path->blocks[step]))
			return false;
		if ((try_return(tour) && !count_misfits(tour)) || try_other_ends(tour))
			return true;
	}
	return false;
}

static bool find_end(struct llvm_tour *tour)
{
	const struct llvm_route *route = tour->frame->route;
	struct llvm_code_point call = {route->block, route->instruction};

	if (!llvm_onward_search(&tour->onward, call, GRAPH_NONE))
		return false;
	return try_return(tour) || try_other_ends(tour) || try_endless_loop(tour) ||
	       try_from_earlier_branch(tour);
}

/* What the path raises between two increments of one counter is a whole turn. 0 or -ENOMEM. */
static int count_turns(struct llvm_tour *tour)
{
	const struct llvm_frame *frame = tour->frame;
	const struct llvm_route *route = frame->route;
	/* The counters that are in no turn so far, in the order of the path. */
	_cleanup_free_ uint32_t *open = calloc(frame->mapping.counter_count + 1, sizeof(*open));
	_cleanup_free_ bool *is_open = calloc(frame->mapping.counter_count + 1, sizeof(*is_open));
	size_t count = 0;

	if (!open || !is_open)
		return -ENOMEM;
	for (size_t step = 0; step < route->site->path->count; step++) {
		const struct graph_block *block =
			&route->graph->blocks[route->site->path->blocks[step]];

		for (uint32_t i = block->first_increment;
		     i < block->first_increment + block->increment_count; i++) {
			uint32_t counter = frame->counter_of[i];

			if (counter == LLVM_NO_COUNTER || route->graph->increments[i].amount != 1 ||
			    !route->order[route->instruction_of[i]])
				continue;
			while (is_open[counter]) {
				is_open[open[--count]] = false;
				tour->turns[LLVM_FIRST_COUNTER_TERM + open[count]]++;
			}
			is_open[counter] = true;
			open[count++] = counter;
		}
	}
	llvm_mapping_evaluate(&frame->mapping, tour->turns);
	return 0;
}

int llvm_tour_init(struct llvm_tour *tour, const struct llvm_frame *frame)
{
	size_t term_count = llvm_mapping_term_count(&frame->mapping);

	*tour = (struct llvm_tour){
		.frame = frame,
		.derived = calloc(4 * term_count, sizeof(*tour->derived)),
	};
	if (!tour->derived || llvm_onward_init(&tour->onward, frame) < 0 ||
	    llvm_code_index_init(&tour->index, frame) < 0 ||
	    llvm_stretch_init(&tour->way_on, frame) < 0)
		return -ENOMEM;
	tour->total = tour->derived + term_count;
	tour->turns = tour->total + term_count;
	tour->fingerprints = tour->turns + term_count;
	if (count_turns(tour) < 0)
		return -ENOMEM;
	llvm_frame_count_path(frame, tour->derived);
	llvm_frame_fingerprint(frame, tour->fingerprints);
	tour->is_whole = find_end(tour);
	if (!tour->is_whole) {
		tour->way_on.count = 0;
		count(tour);
	}
	return 0;
}

static int64_t find_least(struct llvm_tour *tour, uint32_t term)
{
	int64_t total = tour->total[term], added;

	if (total <= 0 || !tour->way_on.count ||
	    !llvm_onward_find_least(&tour->onward, &tour->way_on, true, term, &added))
		return total;

	int64_t least = tour->derived[term] + added;

	return least < 0 ? total : MIN(least, total);
}

static int64_t find_avoidable(struct llvm_tour *tour, uint32_t term)
{
	const struct llvm_route *route = tour->frame->route;
	struct llvm_stretch path = {
		{route->graph->entry, 0}, route->site->path->blocks, route->site->path->count};
	struct llvm_stretch rest = {
		{route->block, route->instruction}, &path.blocks[path.count - 1], 1};
	int64_t least, in_rest;

	/* The first search counts the whole of the call's block, and the second takes its rest off.
	 */
	if (!llvm_onward_find_least(&tour->onward, &path, false, term, &least) ||
	    !llvm_onward_find_least(&tour->onward, &rest, false, term, &in_rest))
		return 0;
	return (int64_t)tour->derived[term] - (least - in_rest);
}

/* Terms that are the same sum of counters share a slot, and most regions have one of a few. */
static struct llvm_tour_memo *memo_of(struct llvm_tour *tour, uint32_t term)
{
	uint64_t fingerprint = tour->fingerprints[term];
	struct llvm_tour_memo *memo = &tour->memos[fingerprint % LLVM_TOUR_MEMOS];

	if (memo->fingerprint != fingerprint)
		*memo = (struct llvm_tour_memo){.fingerprint = fingerprint};
	return memo;
}

int64_t llvm_tour_find_least(struct llvm_tour *tour, uint32_t term)
{
	struct llvm_tour_memo *memo = memo_of(tour, term);

	if (!TAKE(memo->has_least, true))
		memo->least = find_least(tour, term);
	return memo->least;
}

int64_t llvm_tour_find_avoidable(struct llvm_tour *tour, uint32_t term)
{
	struct llvm_tour_memo *memo = memo_of(tour, term);

	if (!TAKE(memo->has_avoidable, true))
		memo->avoidable = find_avoidable(tour, term);
	return memo->avoidable;
}
