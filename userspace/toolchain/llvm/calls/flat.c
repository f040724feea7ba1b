#include "toolchain/llvm/calls/flat.h"

#include <errno.h>

#include "base/macros.h"
#include "toolchain/llvm/calls/bound.h"
#include "toolchain/llvm/calls/frontier.h"
#include "toolchain/llvm/calls/loop_exits.h"

#define NO_COUNT (-1)

/* Places that follow each other, have the same count, and lie on one side of the frontier. */
struct run {
	size_t first, end;
	uint32_t term;
	bool is_above;
	struct llvm_evidence code;
};

struct judgement {
	struct llvm_tour tour;
	bool *is_exit; /* for each place */
	uint64_t frontier;
	bool only_raises; /* the call may as well stand for an end that needs no adjustment */
	int verdict;
};

static void judgement_deinit(struct judgement *judgement)
{
	llvm_tour_deinit(&judgement->tour);
	free(judgement->is_exit);
}

static struct run run_from(const struct judgement *judgement, size_t first)
{
	const struct llvm_tour *tour = &judgement->tour;
	const struct llvm_places *places = &tour->frame->places;
	const struct llvm_region *region = places->items[first].region;
	struct run run = {first, first + 1, places->items[first].term,
			  .is_above = region->start <= judgement->frontier};
	uint64_t end = region->end;

	for (; run.end < places->count && llvm_is_own_code(places, run.end); run.end++) {
		const struct llvm_place *next = &places->items[run.end];

		if (tour->fingerprints[next->term] != tour->fingerprints[run.term] ||
		    (next->region->start <= judgement->frontier) != run.is_above ||
		    judgement->is_exit[run.end] != judgement->is_exit[first])
			break;
		end = MAX(end, next->region->end);
	}
	run.code = llvm_evidence_between(&tour->index, region->start, end);
	return run;
}

/* How often the path has made the calls at a position, if the tour makes them `total` times. */
static int64_t count_calls_at(const struct llvm_tour *tour, uint64_t position, int64_t total)
{
	const struct llvm_route *route = tour->frame->route;
	struct count_range code = counts_range(&tour->index.code, position, position + 1);
	int64_t before = 0, after = 0;

	for (; code.next != code.end; code.next++) {
		if (!route->graph->instructions[code.next->value].is_call)
			continue;
		before += llvm_is_on_path(route, code.next->value);
		after += tour->index.is_ahead[code.next->value];
	}
	return before + after == total ? before : NO_COUNT;
}

/* A function is called after its arguments, so the calls of one run may differ by 1. */
static int64_t count_by_calls(const struct llvm_tour *tour, const struct run *run, int64_t total)
{
	const struct llvm_place *places = tour->frame->places.items;
	struct count_range code = counts_range(&tour->index.code, places[run->first].region->start,
					       places[run->end - 1].region->end);
	int64_t entries = NO_COUNT;
	uint64_t position = 0;

	for (; code.next != code.end; code.next++) {
		if (TAKE(position, code.next->index) == code.next->index)
			continue;

		int64_t count = count_calls_at(tour, position, total);

		if (count != NO_COUNT &&
		    (entries == NO_COUNT || (count > entries) == run->is_above))
			entries = count;
	}
	return entries;
}

/* For a run that the tour enters more than once. */
static int64_t count_repeated(struct judgement *judgement, const struct run *run, int64_t total)
{
	int64_t entries = count_by_calls(&judgement->tour, run, total);

	if (total - (int64_t)judgement->tour.turns[run->term] == 1)
		return total - (!run->is_above || judgement->is_exit[run->first]);
	if (entries != NO_COUNT)
		return MAX(entries, run->is_above);
	if (run->code.has_code && !run->code.is_on_path)
		return run->is_above;
	if (run->code.has_code && !run->code.is_ahead)
		return total;
	if (total == 2)
		return run->code.has_code || run->is_above;
	judgement->verdict = CALL_UNKNOWN;
	return MAX((int64_t)judgement->tour.derived[run->term], run->is_above);
}

/* Without a tour, the code alone must show it. What has none keeps its derived count. */
static int64_t count_by_code(struct judgement *judgement, const struct run *run)
{
	if (!run->is_above)
		return 0;
	if (run->code.has_code || run->first == 0)
		return run->code.is_on_path || run->first == 0;
	return (int64_t)judgement->tour.derived[run->term];
}

static int64_t count_entries(struct judgement *judgement, const struct run *run)
{
	struct llvm_tour *tour = &judgement->tour;
	int64_t total = tour->total[run->term], entries;

	if (!tour->is_whole)
		return count_by_code(judgement, run);
	if (total > 1)
		entries = count_repeated(judgement, run, total);
	else if (total < 1)
		entries = 0;
	else if (run->is_above)
		entries = !judgement->is_exit[run->first] || run->code.has_call_on_path;
	else
		entries = run->code.has_call_on_path && !run->code.has_call_ahead;
	entries = MAX(entries, MIN((int64_t)tour->turns[run->term], total));
	/* Behind a join of two branches, the code may have no position to show that it is there. */
	if (entries < total) {
		int64_t avoidable = llvm_tour_find_avoidable(tour, run->term);

		entries = MAX(entries, MIN(avoidable, total));
	}
	/* A pattern stands above the code that leads to it, and some tour may avoid it. */
	total = entries ? llvm_tour_find_least(tour, run->term) : 0;
	return MIN(entries, total);
}

static int judge_run(struct judgement *judgement, const struct run *run, uint32_t unreached_line)
{
	const struct llvm_frame *frame = judgement->tour.frame;
	int64_t entries = count_entries(judgement, run);

	if (judgement->only_raises && entries < (int64_t)judgement->tour.derived[run->term])
		return 0;
	for (size_t i = run->first; i < run->end; i++) {
		const struct llvm_region *region = frame->places.items[i].region;

		if (entries > 0 && run->is_above && judgement->frontier < region->end &&
		    llvm_frame_cut(frame, i, unreached_line) < 0)
			return -ENOMEM;
		if (llvm_frame_enter(frame, i, entries, judgement->tour.derived[run->term]) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* An outcome of a branch, from an unstable option of rustc. */
static int judge_outcome(struct judgement *judgement, size_t index)
{
	struct llvm_tour *tour = &judgement->tour;
	const struct llvm_place *place = &tour->frame->places.items[index];
	int64_t total = tour->total[place->term], entries = tour->turns[place->term];

	if (!tour->is_whole)
		return 0;
	/* Once the path has left the condition behind, it has taken one more. */
	if (place->region->end <= judgement->frontier && !judgement->is_exit[index])
		entries++;
	if (entries < total) {
		int64_t avoidable = llvm_tour_find_avoidable(tour, place->term);

		entries = MAX(entries, avoidable);
	}
	total = llvm_tour_find_least(tour, place->term);
	entries = MIN(entries, total);
	return llvm_frame_enter(tour->frame, index, entries, tour->derived[place->term]);
}

static bool has_inlined_counters(const struct llvm_frame *frame)
{
	const struct graph *graph = frame->route->graph;

	for (size_t i = 0; i < graph->increment_count; i++)
		if (frame->counter_of[i] == LLVM_NO_COUNTER && graph->increments[i].is_atomic)
			return true;
	return false;
}

/* An exit that has no line may be shared by the function and its inlined callees. */
static void doubt_shared_exit(struct judgement *judgement)
{
	const struct llvm_tour *tour = &judgement->tour;
	const struct llvm_route *route = tour->frame->route;
	const struct llvm_stretch *way = &tour->way_on;
	bool is_backed_up = !tour->is_whole || (way->count && way->start.block != route->block);
	bool returns = way->count && route->graph->blocks[way->blocks[way->count - 1]].returns;

	if (!tour->frame->lacks_line[route->instruction])
		return;
	judgement->only_raises = is_backed_up && has_inlined_counters(tour->frame);
	if ((is_backed_up || !returns) && has_inlined_counters(tour->frame))
		judgement->verdict = CALL_UNKNOWN;
}

static int find_frontier(struct judgement *judgement)
{
	struct llvm_tour *tour = &judgement->tour;

	if (llvm_loop_exits_find(tour, judgement->is_exit) < 0)
		return -ENOMEM;
	if (tour->index.code.count) {
		bool is_sure;

		doubt_shared_exit(judgement);
		judgement->frontier = llvm_frontier_find(tour, judgement->is_exit, &is_sure);
		if (!is_sure)
			judgement->verdict = CALL_UNKNOWN;
		return 0;
	}
	judgement->verdict = MAX(judgement->verdict, CALL_ROUGH);
	return llvm_bound_find(tour, &judgement->frontier);
}

/* The first line below the frontier that has code or a region. Lines without may continue it. */
static uint32_t find_unreached_line(const struct judgement *judgement)
{
	const struct llvm_frame *frame = judgement->tour.frame;
	uint32_t reached = LLVM_LINE(judgement->frontier);
	uint32_t line = frame->positions ? llvm_frame_next_line(frame, reached) : 0;

	for (size_t i = 0; i < frame->places.count; i++) {
		uint32_t start = LLVM_LINE(frame->places.items[i].region->start);

		if (llvm_is_own_code(&frame->places, i) && start > reached &&
		    (!line || start < line))
			line = start;
	}
	return line;
}

/* As when the increments of two inlined copies were merged, and belong to neither. */
static bool has_missed_entry(const struct llvm_tour *tour)
{
	const struct llvm_frame *frame = tour->frame;
	uint32_t term = frame->places.items->term;

	return term < LLVM_FIRST_COUNTER_TERM + frame->mapping.counter_count &&
	       !tour->derived[term];
}

int llvm_flat_explain(const struct llvm_frame *frame)
{
	_cleanup_(judgement_deinit) struct judgement judgement = {
		.is_exit = calloc(frame->places.count + 1, sizeof(*judgement.is_exit))};

	if (!frame->places.count)
		return CALL_EXACT;
	if (!judgement.is_exit || llvm_tour_init(&judgement.tour, frame) < 0)
		return -ENOMEM;
	if (!judgement.tour.is_whole) {
		judgement.verdict = CALL_UNKNOWN;
		if (!judgement.tour.index.code.count || has_missed_entry(&judgement.tour))
			return CALL_UNKNOWN;
	}
	if (find_frontier(&judgement) < 0)
		return -ENOMEM;

	uint32_t unreached_line = find_unreached_line(&judgement);

	for (size_t i = 0; i < frame->places.count; i++) {
		enum llvm_region_kind kind = frame->places.items[i].region->kind;
		int r = 0;

		if (llvm_is_own_code(&frame->places, i)) {
			struct run run = run_from(&judgement, i);

			r = judge_run(&judgement, &run, unreached_line);
			i = run.end - 1;
		} else if (kind == LLVM_REGION_TRUE || kind == LLVM_REGION_FALSE) {
			r = judge_outcome(&judgement, i);
		}
		if (r < 0)
			return r;
	}
	return llvm_onward_is_exhausted(&judgement.tour.onward) ? CALL_UNKNOWN : judgement.verdict;
}
