#include "toolchain/llvm/calls/bound.h"

#include <errno.h>

#include "base/macros.h"
#include "toolchain/llvm/calls/loop_exits.h"

#define MAX_SIDES 32 /* of branches that are looked at */

struct bound {
	struct llvm_tour *tour;
	uint64_t latest; /* the bound so far */
	uint64_t *terms;
	/* For each place, the fewest entries of any tour, and the most without turning back. */
	int64_t *least, *most;
	struct llvm_stretch side; /* from one side of a branch on */
	struct llvm_stretch way;  /* from the call on */
};

static void bound_deinit(struct bound *bound)
{
	free(bound->terms);
	free(bound->most);
	free(bound->least);
	llvm_stretch_deinit(&bound->side);
	llvm_stretch_deinit(&bound->way);
}

/* An end that the latest search has reached, or else the block `otherwise`. */
static uint32_t find_end(struct llvm_tour *tour, uint32_t otherwise)
{
	uint32_t block = llvm_onward_nearest_return(&tour->onward);

	for (uint32_t i = 0; block == GRAPH_NONE && i < tour->frame->route->graph->block_count; i++)
		if (llvm_onward_reaches(&tour->onward, i) && llvm_tour_may_end_at(tour, i))
			block = i;
	if (block == GRAPH_NONE && otherwise != GRAPH_NONE &&
	    llvm_onward_reaches(&tour->onward, otherwise))
		return otherwise;
	return block;
}

/* The call lies in a turn of its loop, so not below the last text of one that is never avoided. */
static void bound_by_turn(struct bound *bound)
{
	const struct llvm_places *places = &bound->tour->frame->places;
	uint64_t last = UINT64_MAX;

	for (size_t i = 0; i < places->count; i++)
		if (llvm_is_own_code(places, i) && bound->least[i] &&
		    bound->terms[places->items[i].term])
			last = places->items[i].region->start;
	bound->latest = MIN(bound->latest, last);
}

/* Evaluates bound->terms for bound->way, as far as it goes without turning back to the path. */
static bool count_way(struct bound *bound)
{
	const struct llvm_tour *tour = bound->tour;
	const struct llvm_frame *frame = tour->frame;
	struct llvm_stretch way = bound->way;

	for (way.count = 2; way.count <= bound->way.count; way.count++) {
		if (!tour->onward.steps[way.blocks[way.count - 1]])
			continue;
		if (!llvm_loop_count_turn(tour, way, bound->terms))
			return false;
		bound_by_turn(bound);
		return true;
	}
	memcpy(bound->terms, tour->derived,
	       llvm_mapping_term_count(&frame->mapping) * sizeof(*bound->terms));
	if (!llvm_stretch_count(&bound->way, frame, false, bound->terms))
		return false;
	llvm_mapping_evaluate(&frame->mapping, bound->terms);
	if (!llvm_tour_is_possible(tour, bound->terms))
		return false;
	/* This tour may end in an exit, which llvm_tour_find_least() does not try. */
	for (size_t i = 0; i < frame->places.count; i++)
		bound->least[i] =
			MIN(bound->least[i], (int64_t)bound->terms[frame->places.items[i].term]);
	return true;
}

/* Marks what lies on the way that follows bound->way for `count` blocks, and then goes to `to`. */
static void mark_side(struct bound *bound, size_t count, uint32_t to)
{
	struct llvm_tour *tour = bound->tour;
	const struct llvm_route *route = tour->frame->route;
	const struct llvm_places *places = &tour->frame->places;

	if (!llvm_onward_search(&tour->onward, (struct llvm_code_point){to, 0}, GRAPH_NONE))
		return;

	uint32_t end = find_end(tour, route->block);

	if (end == GRAPH_NONE)
		return;
	llvm_onward_trace(&tour->onward, end, &bound->side);
	bound->way.count = MIN(count + bound->side.count, route->graph->block_count + 1);
	memcpy(bound->way.blocks + count, bound->side.blocks,
	       (bound->way.count - count) * sizeof(*bound->way.blocks));
	if (!count_way(bound))
		return;
	for (size_t i = 0; i < places->count; i++)
		bound->most[i] = MAX(bound->most[i], (int64_t)bound->terms[places->items[i].term]);
}

/* Tries each side of the first branches after the call. `ahead` is some way on from the call. */
static void mark_later(struct bound *bound, const struct llvm_stretch *ahead)
{
	const struct graph *graph = bound->tour->frame->route->graph;
	size_t sides = 0;

	bound->way.start = ahead->start;
	for (size_t step = 0; step < ahead->count && sides < MAX_SIDES; step++) {
		const struct graph_block *block = &graph->blocks[ahead->blocks[step]];
		const struct graph_edge *edges = &graph->edges[block->first_edge];

		if (step && bound->tour->onward.steps[ahead->blocks[step]])
			return;
		bound->way.blocks[step] = ahead->blocks[step];
		if (block->edge_count < 2 || edges[block->edge_count - 1].is_exception)
			continue;
		for (uint32_t i = 0; i < block->edge_count && sides < MAX_SIDES; i++) {
			const struct graph_block *to = &graph->blocks[edges[i].to];

			sides += to->edge_count > 0;
			mark_side(bound, step + 1, edges[i].to);
		}
	}
}

/*
 * A pattern, as in `let name = call()?` or `for name in call()`, stands before the code that leads
 * to it. That code follows on the same line, or further in on the next.
 */
static bool is_pattern(const struct bound *bound, size_t index)
{
	const struct llvm_places *places = &bound->tour->frame->places;
	const struct llvm_region *region = places->items[index].region;

	for (size_t i = index + 1; i < places->count; i++) {
		const struct llvm_region *next = places->items[i].region;
		bool is_same_line = LLVM_LINE(next->start) == LLVM_LINE(region->start);

		if (bound->least[i] || !is_same_line)
			return bound->least[i] &&
			       (is_same_line ||
				(LLVM_COLUMN(next->start) == LLVM_COLUMN(region->start) &&
				 region->end > region->start + 1));
	}
	return false;
}

static void bound_by_later_branches(struct bound *bound)
{
	const struct llvm_places *places = &bound->tour->frame->places;

	for (size_t i = 0; i < places->count; i++)
		if (bound->most[i] > bound->least[i] && llvm_is_own_code(places, i) &&
		    !is_pattern(bound, i))
			bound->latest = MIN(bound->latest, places->items[i].region->start - 1);
}

/* The call lies in the text that a way around it leaves out. */
static void bound_by_way_around(struct bound *bound)
{
	struct llvm_tour *tour = bound->tour;
	const struct llvm_frame *frame = tour->frame;
	const struct llvm_route *route = frame->route;
	struct llvm_stretch before = {.blocks = route->site->path->blocks};
	size_t tries = 0;

	for (before.count = route->site->path->count - 1; before.count > 0 && tries < MAX_SIDES;
	     before.count--) {
		struct llvm_code_point branch = {before.blocks[before.count - 1], 0};
		const struct graph_block *block = &route->graph->blocks[branch.block];
		uint64_t last = 0;

		if (block->edge_count < 2 ||
		    route->graph->edges[block->first_edge + block->edge_count - 1].is_exception ||
		    !llvm_onward_search(&tour->onward, branch, route->block))
			continue;
		tries++;

		uint32_t end = find_end(tour, GRAPH_NONE);

		if (end == GRAPH_NONE)
			continue;
		llvm_onward_trace(&tour->onward, end, &bound->side);
		memset(bound->terms, 0,
		       llvm_mapping_term_count(&frame->mapping) * sizeof(*bound->terms));
		if (!llvm_stretch_count(&before, frame, true, bound->terms) ||
		    !llvm_stretch_count(&bound->side, frame, false, bound->terms))
			continue;
		llvm_mapping_evaluate(&frame->mapping, bound->terms);
		for (size_t i = 0; i < frame->places.count; i++)
			if (llvm_is_own_code(&frame->places, i) && bound->least[i] &&
			    !bound->terms[frame->places.items[i].term])
				last = frame->places.items[i].region->start;
		if (last && llvm_tour_is_possible(tour, bound->terms))
			bound->latest = MIN(bound->latest, last);
	}
}

int llvm_bound_find(struct llvm_tour *tour, uint64_t *out)
{
	const struct llvm_frame *frame = tour->frame;
	_cleanup_(bound_deinit) struct bound bound = {
		.tour = tour,
		.latest = UINT64_MAX,
		.terms = calloc(llvm_mapping_term_count(&frame->mapping), sizeof(*bound.terms)),
		.most = calloc(frame->places.count, sizeof(*bound.most)),
		.least = calloc(frame->places.count, sizeof(*bound.least)),
	};

	if (!bound.terms || !bound.most || !bound.least ||
	    llvm_stretch_init(&bound.side, frame) < 0 || llvm_stretch_init(&bound.way, frame) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < frame->places.count; i++)
		bound.least[i] = llvm_tour_find_least(tour, frame->places.items[i].term);
	mark_later(&bound, &tour->way_on);
	bound_by_later_branches(&bound);
	bound_by_way_around(&bound);
	*out = bound.latest;
	return 0;
}
