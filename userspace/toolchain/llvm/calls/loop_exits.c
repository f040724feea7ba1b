#include "toolchain/llvm/calls/loop_exits.h"

#include <errno.h>

#include "base/macros.h"

#define MAX_LOOPS 64

bool llvm_loop_count_turn(const struct llvm_tour *tour, struct llvm_stretch way, uint64_t *terms)
{
	const struct llvm_frame *frame = tour->frame;
	uint32_t first = tour->onward.steps[way.blocks[way.count - 1]];
	uint32_t last = tour->onward.steps[way.start.block];

	if (!first || first > last)
		return false;

	struct llvm_stretch back = {.blocks = frame->route->site->path->blocks + first - 1,
				    .count = last - first + 1};

	memset(terms, 0, llvm_mapping_term_count(&frame->mapping) * sizeof(*terms));
	way.start.instruction = 0;
	if (!llvm_stretch_count(&way, frame, true, terms) ||
	    !llvm_stretch_count(&back, frame, true, terms))
		return false;
	llvm_mapping_evaluate(&frame->mapping, terms);
	return true;
}

/*
 * Looks for the last condition of a turn that the tour passes twice, above the place *inner, where
 * the loops inside begin. Then moves *inner to where this loop begins.
 */
static void mark_exits(const struct llvm_tour *tour, const uint64_t *turn, size_t *inner,
		       bool *is_exit)
{
	const struct llvm_places *places = &tour->frame->places;
	size_t condition = places->count, first = *inner;

	for (size_t i = 0; i < *inner; i++) {
		const struct llvm_place *place = &places->items[i];

		/* Of a condition's two outcomes, the path has taken the one that stays in the loop.
		 */
		if (place->region->kind == LLVM_REGION_TRUE && i + 1 < places->count &&
		    (turn[place[0].term] || turn[place[1].term])) {
			is_exit[i] = !turn[place[0].term];
			is_exit[i + 1] = !turn[place[1].term];
		}
		if (!llvm_is_own_code(places, i) || !turn[places->items[i].term])
			continue;
		first = MIN(first, i);
		if ((int64_t)tour->total[places->items[i].term] > 1)
			condition = i;
	}
	*inner = first;
	for (size_t i = condition; i < places->count; i++)
		is_exit[i] |= !turn[places->items[i].term];
}

/* Each time that the way on meets the path further back, it has gone round a loop further out. */
static void mark_by_meetings(const struct llvm_tour *tour, uint64_t *turn, size_t *inner,
			     bool *is_exit)
{
	struct llvm_stretch way = tour->way_on;
	uint32_t earliest = UINT32_MAX, loops = 0;

	for (way.count = 2; way.count <= tour->way_on.count && loops < MAX_LOOPS; way.count++) {
		uint32_t step = tour->onward.steps[way.blocks[way.count - 1]];

		if (!step || step >= earliest)
			continue;
		earliest = step;
		loops++;
		if (llvm_loop_count_turn(tour, way, turn))
			mark_exits(tour, turn, inner, is_exit);
	}
}

/* The optimiser may have copied the first turn out of the loop. Then only the code can tell. */
static void mark_by_code(const struct llvm_tour *tour, size_t inner, bool *is_exit)
{
	const struct llvm_places *places = &tour->frame->places;
	bool is_in_loop = false;

	for (size_t i = 0; i < inner; i++) {
		const struct llvm_place *place = &places->items[i];

		if (!llvm_is_own_code(places, i))
			continue;

		struct llvm_evidence code = llvm_evidence_between(
			&tour->index, place->region->start, place->region->end);

		if ((int64_t)tour->total[place->term] > 1)
			is_in_loop = true;
		else if (is_in_loop && code.has_code)
			is_exit[i] = code.is_ahead && !code.is_on_path;
		else if (is_in_loop)
			is_exit[i] = is_exit[i - 1] && tour->fingerprints[place[-1].term] ==
							       tour->fingerprints[place->term];
	}
}

/* A tour from an `.await` can go round a loop and end at another, with no text passed twice. */
static void mark_above_resumption(const struct llvm_tour *tour, bool *is_exit)
{
	const struct llvm_places *places = &tour->frame->places;

	for (size_t i = 1; tour->index.code.count && i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;
		uint64_t end = llvm_position(LLVM_LINE(region->start), UINT32_MAX);

		if (llvm_evidence_between(&tour->index, places->items->region->end, end)
			    .has_call_on_path)
			return;
		is_exit[i] = !llvm_evidence_between(&tour->index, region->start, end).is_on_path;
	}
}

int llvm_loop_exits_find(struct llvm_tour *tour, bool *is_exit)
{
	const struct llvm_frame *frame = tour->frame;
	_cleanup_free_ uint64_t *turn =
		calloc(llvm_mapping_term_count(&frame->mapping), sizeof(*turn));
	_cleanup_(llvm_stretch_deinit) struct llvm_stretch round = {0};
	struct llvm_code_point start = tour->way_on.start;
	size_t inner = frame->places.count;

	if (!turn || llvm_stretch_init(&round, frame) < 0)
		return -ENOMEM;
	if (!tour->way_on.count)
		return 0;
	mark_by_meetings(tour, turn, &inner, is_exit);
	/* Where the optimiser has copied the condition, the way on never meets the path. */
	if (inner == frame->places.count && llvm_onward_search(&tour->onward, start, GRAPH_NONE) &&
	    llvm_onward_reaches(&tour->onward, start.block)) {
		llvm_onward_trace(&tour->onward, start.block, &round);
		if (llvm_loop_count_turn(tour, round, turn))
			mark_exits(tour, turn, &inner, is_exit);
	}
	mark_by_code(tour, inner, is_exit);
	if (tour->is_resumed)
		mark_above_resumption(tour, is_exit);
	return 0;
}
