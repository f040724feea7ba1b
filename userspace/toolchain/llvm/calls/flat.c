#include "toolchain/llvm/calls/flat.h"

#include <errno.h>

#include "base/macros.h"
#include "toolchain/llvm/calls/onward.h"

/* What the debug information shows of one region. */
struct evidence {
	bool has_code;
	bool is_on_path;
	bool has_call_on_path;
	bool is_ahead; /* the way out passes it */
};

struct judgement {
	const struct llvm_frame *frame;
	struct llvm_onward onward;
	uint32_t onward_term; /* the term of its latest search, or UINT32_MAX */
	bool has_way_out;
	uint64_t *derived;
	uint64_t *fingerprints;
	struct counts code;	 /* indexes are positions, and values are instructions */
	uint64_t frontier;	 /* the latest position of a call on the way here */
	uint32_t unreached_line; /* the first line below that with code; or 0 */
	/* The places from `first_near` up to `end_near` are one straight run around the call. */
	size_t first_near, end_near;
};

static void judgement_deinit(struct judgement *judgement)
{
	llvm_onward_deinit(&judgement->onward);
	counts_deinit(&judgement->code);
	free(judgement->derived);
}

static int compare_counts(const void *left, const void *right)
{
	const struct count *a = left, *b = right;

	return COMPARE(a->index, b->index);
}

static int index_code(struct judgement *judgement)
{
	const struct llvm_frame *frame = judgement->frame;
	struct counts *code = &judgement->code;

	code->items = calloc(frame->route->graph->instruction_count, sizeof(*code->items));
	if (!code->items)
		return -ENOMEM;
	for (size_t i = 0; i < frame->route->graph->instruction_count; i++)
		if (frame->positions[i])
			code->items[code->count++] = (struct count){frame->positions[i], i};
	qsort(code->items, code->count, sizeof(*code->items), compare_counts);
	return 0;
}

/* Arguments run before their function, so calls since the last one on an earlier line count too. */
static void find_frontier(struct judgement *judgement)
{
	const struct llvm_frame *frame = judgement->frame;
	const struct llvm_route *route = frame->route;
	uint32_t since = 0;

	judgement->frontier = frame->position;
	for (size_t i = 0; i < route->graph->instruction_count; i++)
		if (route->graph->instructions[i].is_call && frame->positions[i] &&
		    LLVM_LINE(frame->positions[i]) < LLVM_LINE(frame->position))
			since = MAX(since, route->order[i]);
	for (size_t i = 0; i < route->graph->instruction_count; i++)
		if (route->graph->instructions[i].is_call && route->order[i] > since)
			judgement->frontier = MAX(judgement->frontier, frame->positions[i]);
	judgement->unreached_line = llvm_frame_next_line(frame, LLVM_LINE(judgement->frontier));
}

static bool has_same_count(const struct judgement *judgement, size_t a, size_t b)
{
	const struct llvm_place *places = judgement->frame->places.items;

	return judgement->fingerprints[places[a].term] == judgement->fingerprints[places[b].term];
}

static void find_near_places(struct judgement *judgement)
{
	const struct llvm_places *places = &judgement->frame->places;
	size_t at = places->count;

	for (size_t i = 0; i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;

		if (region->file == places->main_file && region->kind == LLVM_REGION_CODE &&
		    region->start <= judgement->frame->position &&
		    judgement->frame->position < region->end)
			at = i;
	}
	judgement->first_near = judgement->end_near = at;
	if (at == places->count)
		return;
	while (judgement->first_near && has_same_count(judgement, judgement->first_near - 1, at))
		judgement->first_near--;
	while (judgement->end_near < places->count &&
	       has_same_count(judgement, judgement->end_near, at))
		judgement->end_near++;
}

/* Sets *count to the lowest that a place has once the function has returned. False if unknown. */
static bool find_lowest(struct judgement *judgement, const struct llvm_place *place, int64_t *count)
{
	if (judgement->onward_term == UINT32_MAX ||
	    judgement->fingerprints[judgement->onward_term] != judgement->fingerprints[place->term])
		judgement->has_way_out = llvm_onward_find(&judgement->onward, place->term);
	judgement->onward_term = place->term;
	*count = judgement->derived[place->term] + judgement->onward.added;
	return judgement->has_way_out && *count >= 0;
}

static struct evidence gather(const struct judgement *judgement, const struct llvm_region *region)
{
	const struct llvm_route *route = judgement->frame->route;
	struct count_range code = counts_range(&judgement->code, region->start, region->end);
	struct evidence evidence = {.has_code = code.next != code.end};

	for (; code.next != code.end; code.next++) {
		size_t i = code.next->value;
		bool is_on_path = route->order[i] || i == route->instruction;

		evidence.is_on_path |= is_on_path;
		evidence.has_call_on_path |= is_on_path && route->graph->instructions[i].is_call;
		evidence.is_ahead |= judgement->has_way_out && judgement->onward.is_passed[i];
	}
	return evidence;
}

/* How often the path has entered a region that begins after the frontier. */
static int64_t entries_after(const struct judgement *judgement, size_t index, bool has_lowest,
			     int64_t lowest)
{
	const struct llvm_region *region = judgement->frame->places.items[index].region;
	struct evidence evidence = gather(judgement, region);
	bool is_near = index >= judgement->first_near && index < judgement->end_near;

	/* A constant argument has no code of its own. */
	if (!evidence.has_code)
		return is_near && LLVM_LINE(region->start) < judgement->unreached_line;
	if (!evidence.is_on_path)
		return 0;
	if (!has_lowest)
		return evidence.has_call_on_path || is_near;
	return MAX(lowest - evidence.is_ahead, 0);
}

/* How often the path has entered any other region. */
static int64_t entries_before(const struct judgement *judgement, size_t index, bool has_lowest,
			      int64_t lowest)
{
	const struct llvm_place *place = &judgement->frame->places.items[index];
	struct evidence evidence = gather(judgement, place->region);
	bool is_near = index >= judgement->first_near && index < judgement->end_near;
	int64_t derived = judgement->derived[place->term];

	if (!has_lowest)
		return is_near || (evidence.has_code ? evidence.is_on_path : derived > 0);
	if (is_near || evidence.has_call_on_path)
		return MAX(lowest - evidence.is_ahead, 1);
	if (!evidence.has_code)
		return MIN(lowest, 1);
	return MAX(lowest - evidence.is_ahead, evidence.is_on_path && lowest);
}

static int judge_region(struct judgement *judgement, size_t index)
{
	const struct llvm_frame *frame = judgement->frame;
	const struct llvm_place *place = &frame->places.items[index];
	int64_t lowest, entries;
	bool has_lowest = find_lowest(judgement, place, &lowest);

	if (place->region->start > judgement->frontier)
		entries = entries_after(judgement, index, has_lowest, lowest);
	else
		entries = entries_before(judgement, index, has_lowest, lowest);
	if (entries > 0 && place->region->start <= frame->position &&
	    frame->position < place->region->end &&
	    llvm_frame_cut(frame, index, judgement->unreached_line) < 0)
		return -ENOMEM;
	return llvm_frame_enter(frame, index, entries, judgement->derived[place->term]);
}

/*
 * For a region with no position to go by. If some way out avoids it, the path has not entered it.
 * If none does, it may lie before the call or after it, and is taken as entered.
 */
static int judge_unplaced(struct judgement *judgement, size_t index)
{
	const struct llvm_place *place = &judgement->frame->places.items[index];
	int64_t lowest, derived = judgement->derived[place->term];

	if (!find_lowest(judgement, place, &lowest))
		return 0;
	return llvm_frame_enter(judgement->frame, index, MIN(lowest, 1), derived);
}

int llvm_flat_explain(const struct llvm_frame *frame)
{
	size_t term_count = llvm_mapping_term_count(&frame->mapping);
	_cleanup_(judgement_deinit) struct judgement judgement = {
		.frame = frame,
		.onward_term = UINT32_MAX,
		.derived = calloc(2 * term_count, sizeof(*judgement.derived)),
	};

	if (!judgement.derived || llvm_onward_init(&judgement.onward, frame) < 0 ||
	    (frame->positions && index_code(&judgement) < 0))
		return -ENOMEM;
	judgement.fingerprints = judgement.derived + term_count;
	llvm_frame_count_path(frame, judgement.derived);
	llvm_frame_fingerprint(frame, judgement.fingerprints);
	if (frame->positions) {
		find_frontier(&judgement);
		find_near_places(&judgement);
	}
	for (size_t i = 0; i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;
		int r = 0;

		if (region->kind == LLVM_REGION_CODE && frame->positions &&
		    region->file == frame->places.main_file)
			r = judge_region(&judgement, i);
		else if (region->kind != LLVM_REGION_SKIPPED &&
			 region->kind != LLVM_REGION_DECISION)
			r = judge_unplaced(&judgement, i);
		if (r < 0)
			return r;
	}
	return CALL_EXACT;
}
