#include "toolchain/llvm/calls/nested.h"

#include <errno.h>

#include "base/macros.h"
#include "toolchain/llvm/calls/reach.h"
#include "toolchain/llvm/calls/way.h"

/* Each array has a value for every term. */
struct judgement {
	struct llvm_stand stand;
	uint64_t *derived;
	/* The same without the counters of the open statements that begin at `settled_until`. */
	uint64_t *settled;
	const struct llvm_region *settled_until;
	uint64_t *fingerprints;
};

static void judgement_deinit(struct judgement *judgement)
{
	llvm_stand_deinit(&judgement->stand);
	free(judgement->derived);
}

/* The first region around the call that begins after `region` has ended, or NULL. */
static const struct llvm_region *open_region_after(const struct llvm_stand *stand, size_t place)
{
	const struct llvm_places *places = &stand->frame->places;
	struct llvm_spot end = llvm_end_of(places->items[place].region);

	for (size_t i = 0; i < stand->open_count; i++)
		if (!llvm_spot_is_before(&stand->order, llvm_start_of(stand->open[i]), end))
			return stand->open[i];
	return NULL;
}

/*
 * The terms as they were when the path had just left a place. Only the head of a loop depends on
 * later counters, and those must not count while the loop's body is open.
 */
static const uint64_t *settled_terms(struct judgement *judgement, size_t place)
{
	const struct llvm_stand *stand = &judgement->stand;
	const struct llvm_mapping *mapping = &stand->frame->mapping;
	const struct llvm_region *open = open_region_after(stand, place);

	if (!open)
		return judgement->derived;
	if (TAKE(judgement->settled_until, open) == open)
		return judgement->settled;
	for (size_t i = 0; i < mapping->counter_count; i++) {
		const struct llvm_region *home = stand->counters[i].home;
		bool is_later = home && !llvm_spot_is_before(&stand->order, llvm_start_of(home),
							     llvm_start_of(open));

		judgement->settled[LLVM_FIRST_COUNTER_TERM + i] =
			is_later ? 0 : judgement->derived[LLVM_FIRST_COUNTER_TERM + i];
	}
	llvm_mapping_evaluate(mapping, judgement->settled);
	return judgement->settled;
}

static int judge_region(struct judgement *judgement, size_t index)
{
	const struct llvm_stand *stand = &judgement->stand;
	const struct llvm_place *place = &stand->frame->places.items[index];
	const struct llvm_region *region = place->region;
	int64_t derived = judgement->derived[place->term], entries = derived;

	if (!llvm_reach_has_entered(stand, region))
		entries = 0;
	else if (region->kind != LLVM_REGION_GAP)
		entries = settled_terms(judgement, index)[place->term];
	if (entries > 0 &&
	    llvm_frame_cut(stand->frame, index, llvm_reach_cut_line(stand, region)) < 0)
		return -ENOMEM;
	return llvm_frame_enter(stand->frame, index, entries, derived);
}

/* Whether this is a `case` of a switch that has chosen an earlier one. Its "false" has happened. */
static bool is_passed_over(const struct judgement *judgement, const struct llvm_place *branch)
{
	const struct llvm_places *places = &judgement->stand.frame->places;
	const uint64_t *fingerprints = judgement->fingerprints;
	uint64_t entries = fingerprints[branch[0].term] + fingerprints[branch[1].term];

	if (!llvm_stand_is_case(&judgement->stand, branch))
		return false;
	for (const struct llvm_place *other = places->items; other < branch; other++)
		if (other->region->kind == LLVM_REGION_TRUE && judgement->derived[other->term] &&
		    fingerprints[other[0].term] + fingerprints[other[1].term] == entries &&
		    llvm_stand_is_case(&judgement->stand, other))
			return true;
	return false;
}

/* Whether a condition has been reached, and the counters do not show its outcome yet. */
static bool is_undecided(const struct judgement *judgement, size_t index,
			 const struct llvm_counter_facts *counter)
{
	const struct llvm_stand *stand = &judgement->stand;
	const struct llvm_region *later = open_region_after(stand, index);

	if (llvm_stand_is_inside(stand, stand->frame->places.items[index].region))
		return true;
	/* From a loop's body, the next counter can be one of the next round's condition. */
	return counter && counter->is_next && !(later && judgement->derived[later->term]);
}

/* `index` is the place of the true outcome, and the false one follows it. */
static int judge_branch(struct judgement *judgement, size_t index)
{
	const struct llvm_stand *stand = &judgement->stand;
	const struct llvm_place *branch = &stand->frame->places.items[index];
	const int64_t derived[] = {judgement->derived[branch[0].term],
				   judgement->derived[branch[1].term]};
	int64_t taken[] = {derived[0], derived[1]};

	if (llvm_reach_has_entered(stand, branch->region)) {
		const uint64_t *settled = settled_terms(judgement, index);
		int64_t decisions = settled[branch[0].term] + settled[branch[1].term];
		/* An outcome with a counter of its own is right. The other gets what is left. */
		size_t counted = llvm_stand_counted_outcome(stand, branch);
		const struct llvm_counter_facts *counter =
			llvm_stand_counter(stand, branch[counted].term);
		size_t rest = counter || taken[!counted] ? !counted : counted;

		taken[rest] = decisions - taken[!rest];
		if (is_undecided(judgement, index, counter))
			taken[rest]--;
		taken[rest] = MAX(taken[rest], 0);
	} else if (!is_passed_over(judgement, branch)) {
		taken[0] = taken[1] = 0;
	}
	for (size_t i = 0; i < 2; i++)
		if (!branch[i].region->branch.is_folded &&
		    llvm_frame_enter(stand->frame, index + i, taken[i], derived[i]) < 0)
			return -ENOMEM;
	return 0;
}

int llvm_nested_explain(const struct llvm_frame *frame)
{
	size_t term_count = llvm_mapping_term_count(&frame->mapping);
	_cleanup_(judgement_deinit) struct judgement judgement = {
		.derived = calloc(3 * term_count, sizeof(*judgement.derived))};

	if (!judgement.derived || llvm_stand_init(&judgement.stand, frame) < 0)
		return -ENOMEM;
	judgement.settled = judgement.derived + term_count;
	judgement.fingerprints = judgement.settled + term_count;
	if (!llvm_way_find(&judgement.stand, judgement.derived))
		return CALL_UNKNOWN;
	llvm_frame_fingerprint(frame, judgement.fingerprints);
	llvm_reach_extend(&judgement.stand, judgement.derived);
	for (size_t i = 0; i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;
		int r = 0;

		if (!llvm_stand_knows(&judgement.stand, region))
			continue;
		if (llvm_region_affects_lines(region))
			r = judge_region(&judgement, i);
		else if (region->kind == LLVM_REGION_TRUE)
			r = judge_branch(&judgement, i);
		if (r < 0)
			return r;
	}
	if (llvm_reach_is_in_long_macro(&judgement.stand))
		return CALL_UNPLACED;
	return judgement.stand.is_near_merged_call ? CALL_MERGED : CALL_EXACT;
}
