#include "toolchain/llvm/mender.h"

#include <errno.h>

#include "base/array.h"

#define MAX_WORK_PER_ATTEMPT (1ULL << 25)
#define SPARE_ROUNDS 32

/* The bits of a region's state. */
enum {
	RAN = 1,       /* the counters or the history show that the region ran */
	MUST_SHOW = 2, /* its floor is 1 */
	HOPELESS = 4,  /* the region cannot or must not be raised, so its floor is ignored */
};

/* Three arrays of terms, in the mender's one allocation. */
struct term_arrays {
	uint64_t *terms;   /* as mended so far */
	uint64_t *trial;   /* with one more counter raised */
	uint64_t *weights; /* see llvm_mapping_weigh() */
};

/* What raising one counter would do. Less is better, and the earlier fields matter more. */
struct score {
	uint64_t invented;  /* regions shown as run that did not */
	uint64_t shortfall; /* how far all the regions would still be below their floors */
	uint64_t changed;   /* regions whose count would change */
};

void llvm_mender_deinit(struct llvm_mender *mender)
{
	llvm_mapping_deinit(&mender->mapping);
	free(mender->terms);
	free(mender->states);
	*mender = (struct llvm_mender){0};
}

/*
 * Computes `terms` from `counters`. With `counters` NULL, it uses the counters already in `terms`.
 */
static void evaluate(struct llvm_mender *mender, uint64_t *terms, const uint64_t *counters)
{
	const struct llvm_mapping *mapping = &mender->mapping;

	if (counters)
		memcpy(terms + LLVM_FIRST_COUNTER_TERM, counters,
		       mapping->counter_count * sizeof(*terms));
	llvm_mapping_evaluate(mapping, terms);
	mender->work += llvm_mapping_term_count(mapping) + mapping->region_count;
}

/* How far a region is below its floor. */
static uint64_t shortfall(const struct llvm_mender *mender, const uint64_t *terms, size_t region)
{
	uint64_t count = terms[mender->mapping.regions[region].term];
	uint8_t state = mender->states[region];
	int64_t floor = state & MUST_SHOW ? 1 : 0;

	return !(state & HOPELESS) && (int64_t)count < floor ? floor - count : 0;
}

static size_t first_short_region(const struct llvm_mender *mender, const uint64_t *terms)
{
	size_t region = 0;

	while (region < mender->mapping.region_count && !shortfall(mender, terms, region))
		region++;
	return region;
}

/* Scores raising the counter at `term` by `amount`, and leaves arrays->terms as it was. */
static struct score try_raising(struct llvm_mender *mender, const struct term_arrays *arrays,
				size_t term, uint64_t amount)
{
	struct score score = {0};

	arrays->terms[term] += amount;
	evaluate(mender, arrays->trial, arrays->terms + LLVM_FIRST_COUNTER_TERM);
	arrays->terms[term] -= amount;
	for (size_t i = 0; i < mender->mapping.region_count; i++) {
		uint32_t own = mender->mapping.regions[i].term;

		score.invented += !(mender->states[i] & RAN) && (int64_t)arrays->trial[own] > 0;
		score.shortfall += shortfall(mender, arrays->trial, i);
		score.changed += arrays->trial[own] != arrays->terms[own];
	}
	return score;
}

static bool is_better(struct score a, struct score b)
{
	if (a.invented != b.invented)
		return a.invented < b.invented;
	if (a.shortfall != b.shortfall)
		return a.shortfall < b.shortfall;
	return a.changed < b.changed;
}

/* Brings one region up to its floor, by raising the counter that has the best score. */
static void lift_region(struct llvm_mender *mender, const struct term_arrays *arrays, size_t region,
			uint64_t work_limit)
{
	const struct llvm_mapping *mapping = &mender->mapping;
	uint64_t missing = shortfall(mender, arrays->terms, region), best_amount = 0;
	struct score best = {0};
	size_t best_term = 0;

	llvm_mapping_weigh(mapping, mapping->regions[region].term, arrays->weights);
	for (size_t i = 0; i < mapping->counter_count && mender->work < work_limit; i++) {
		size_t term = LLVM_FIRST_COUNTER_TERM + i;

		if ((int64_t)arrays->weights[term] <= 0)
			continue;

		uint64_t amount = (missing - 1) / arrays->weights[term] + 1;
		struct score score = try_raising(mender, arrays, term, amount);

		if (amount <= UINT64_MAX - arrays->terms[term] &&
		    (!best_term || is_better(score, best))) {
			best = score;
			best_term = term;
			best_amount = amount;
		}
	}
	if (best_term)
		arrays->terms[best_term] += best_amount;
	else if (mender->work < work_limit)
		mender->states[region] |= HOPELESS;
	evaluate(mender, arrays->terms, NULL);
}

/*
 * Lifts regions one at a time, and returns whether all reached their floors. Lifting a region can
 * lower another region, so the number of rounds is limited.
 */
static bool attempt(struct llvm_mender *mender, const struct term_arrays *arrays)
{
	size_t count = mender->mapping.region_count;
	uint64_t work_limit = mender->work + MAX_WORK_PER_ATTEMPT;

	for (size_t round = 0; round < 4 * count + SPARE_ROUNDS && mender->work < work_limit;
	     round++) {
		size_t region = first_short_region(mender, arrays->terms);

		if (region == count)
			return true;
		lift_region(mender, arrays, region, work_limit);
	}
	return false;
}

static void set_states(struct llvm_mender *mender, const uint64_t *terms, const uint64_t *history,
		       enum llvm_mend_goal goal)
{
	uint8_t if_in_history = goal == LLVM_MEND_ZEROS_TOO ? RAN | MUST_SHOW : RAN;

	for (size_t i = 0; i < mender->mapping.region_count; i++) {
		uint32_t term = mender->mapping.regions[i].term;

		if ((int64_t)terms[term] > 0)
			mender->states[i] = RAN | MUST_SHOW;
		else if (history && (int64_t)history[term] > 0)
			mender->states[i] = if_in_history;
		else
			mender->states[i] = 0;
	}
}

/*
 * clang emits no increment for the code after a `try` whose body cannot throw. That counter stays
 * 0, so a loop around the `try` has a negative exit count although nothing went wrong. Raising
 * another counter would falsify counts that are exact. So this function spares each region that the
 * stock runtime would have negative too, if a counter that adds to the region never counted.
 */
static void spare_clang_negatives(struct llvm_mender *mender, const uint64_t *stock_terms,
				  uint64_t *weights)
{
	const struct llvm_mapping *mapping = &mender->mapping;
	uint64_t work_limit = mender->work + MAX_WORK_PER_ATTEMPT;

	/* Counts that began in the middle of the function have zeros for another reason. */
	if (!mapping->counter_count || !stock_terms[LLVM_FIRST_COUNTER_TERM])
		return;
	for (size_t i = 0; i < mapping->region_count && mender->work < work_limit; i++) {
		if ((int64_t)stock_terms[mapping->regions[i].term] >= 0)
			continue;
		llvm_mapping_weigh(mapping, mapping->regions[i].term, weights);
		mender->work += llvm_mapping_term_count(mapping);
		for (size_t term = LLVM_FIRST_COUNTER_TERM;
		     term < LLVM_FIRST_COUNTER_TERM + mapping->counter_count; term++)
			if ((int64_t)weights[term] > 0 && !stock_terms[term])
				mender->states[i] |= HOPELESS;
	}
}

/*
 * Makes up to three attempts, and leaves the result in arrays->terms:
 *
 * 1. starting from the counters;
 * 2. starting from the history, whose counts are too high but mostly add up;
 * 3. starting from the counters again, with every floor at 0.
 */
static bool solve(struct llvm_mender *mender, const struct term_arrays *arrays,
		  const uint64_t *counters, const uint64_t *history)
{
	const struct llvm_mapping *mapping = &mender->mapping;

	if (attempt(mender, arrays))
		return true;
	if (history) {
		for (size_t i = 0; i < mapping->counter_count; i++)
			arrays->terms[LLVM_FIRST_COUNTER_TERM + i] = MAX(counters[i], history[i]);
		evaluate(mender, arrays->terms, NULL);
		if (attempt(mender, arrays))
			return true;
	}
	for (size_t i = 0; i < mapping->region_count; i++)
		mender->states[i] &= ~MUST_SHOW;
	evaluate(mender, arrays->terms, counters);
	return attempt(mender, arrays);
}

static bool any_negative(const uint64_t *terms, size_t count)
{
	uint64_t any = 0;

	for (size_t i = 0; i < count; i++)
		any |= terms[i];
	return (int64_t)any < 0;
}

int llvm_mender_run(struct llvm_mender *mender, uint64_t *counters, const uint64_t *history,
		    enum llvm_mend_goal goal)
{
	const struct llvm_mapping *mapping = &mender->mapping;
	size_t count = llvm_mapping_term_count(mapping);
	size_t bytes = mapping->counter_count * sizeof(*counters);

	if (ARRAY_RESERVE(mender->terms, mender->term_capacity, 3 * count) < 0)
		return -ENOMEM;

	struct term_arrays arrays = {mender->terms, mender->terms + count,
				     mender->terms + 2 * count};
	const uint64_t *result = arrays.terms + LLVM_FIRST_COUNTER_TERM;

	evaluate(mender, arrays.terms, counters);
	/* The usual case: nothing to mend, which is seen without decoding the regions. */
	if (!(history && goal == LLVM_MEND_ZEROS_TOO) && !any_negative(arrays.terms, count))
		return 0;

	int r = llvm_mapping_decode_regions(&mender->mapping);

	if (r < 0)
		return r;
	if (ARRAY_RESERVE(mender->states, mender->state_capacity, mapping->region_count) < 0)
		return -ENOMEM;
	/*
	 * Evaluate again: decoding the regions may have shown that some expressions are additions.
	 */
	evaluate(mender, arrays.terms, NULL);
	if (history)
		evaluate(mender, arrays.trial, history);
	set_states(mender, arrays.terms, history ? arrays.trial : NULL, goal);
	if (mender->is_clang)
		spare_clang_negatives(mender, history ? arrays.trial : arrays.terms,
				      arrays.weights);
	if (first_short_region(mender, arrays.terms) == mapping->region_count)
		return 0;
	if (!solve(mender, &arrays, counters, history))
		return -EBADMSG;
	if (!memcmp(counters, result, bytes))
		return 0;
	memcpy(counters, result, bytes);
	return 1;
}
