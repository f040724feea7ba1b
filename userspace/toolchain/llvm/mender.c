#include "toolchain/llvm/mender.h"

#include <errno.h>

#include "base/macros.h"
#include "toolchain/llvm/simplex.h"

/* Far more than there can be open calls, and small enough for a double to add up exactly. */
#define MAX_RAISE (1LL << 40)

/* What each 1 costs: on a counter of the path, on another, and on a place that never ran. */
#define COST_ON_PATH 1
#define COST_OFF_PATH 64
#define COST_OF_INVENTING 4096

/* What is known of the places that have one term. A higher value overrides a lower. */
enum truth {
	TRUTH_UNUSED,
	TRUTH_NEVER_RAN,
	TRUTH_CONTRADICTED, /* the true count is negative */
	TRUTH_RAN,
	TRUTH_RAN_CODE, /* and not only branches or gaps */
};

/*
 * The amounts of `simplex` are the raises of the counters in `raisable`. With `may_invent` there
 * follows one for each term that has a ceiling, by which the term may pass that ceiling.
 */
struct mender {
	const struct llvm_mapping *mapping;
	size_t term_count;
	bool may_invent;
	struct llvm_simplex simplex;

	/* These have an item for each term. */
	uint64_t *exact; /* from the counters as they were counted */
	uint64_t *scratch;
	uint8_t *truths;
	uint32_t *place_counts;
	size_t *sums; /* the number of the sum that is the term's rise */

	size_t *raisable; /* terms */
	size_t raisable_count, amount_count;
	double *weights; /* scratch, with an item for each amount */
};

static void mender_deinit(struct mender *mender)
{
	free(mender->exact);
	free(mender->scratch);
	free(mender->truths);
	free(mender->place_counts);
	free(mender->sums);
	free(mender->raisable);
	free(mender->weights);
	llvm_simplex_deinit(&mender->simplex);
}

static int mender_init(struct mender *mender, const struct llvm_mapping *mapping,
		       const uint64_t *counters)
{
	size_t count = llvm_mapping_term_count(mapping);

	*mender = (struct mender){
		.mapping = mapping,
		.term_count = count,
		.exact = calloc(count, sizeof(*mender->exact)),
		.scratch = calloc(count, sizeof(*mender->scratch)),
		.truths = calloc(count, sizeof(*mender->truths)),
		.place_counts = calloc(count, sizeof(*mender->place_counts)),
		.sums = calloc(count, sizeof(*mender->sums)),
		.raisable = calloc(count, sizeof(*mender->raisable)),
		.weights = calloc(2 * count, sizeof(*mender->weights)),
	};
	if (!mender->exact || !mender->scratch || !mender->truths || !mender->place_counts ||
	    !mender->sums || !mender->raisable || !mender->weights)
		return -ENOMEM;
	memcpy(mender->exact + LLVM_FIRST_COUNTER_TERM, counters,
	       mapping->counter_count * sizeof(*counters));
	llvm_mapping_evaluate(mapping, mender->exact);
	return 0;
}

/* Takes a place's adjustments from the front of `rest`. Returns the count of its busiest line. */
static int64_t take_true_count(struct count_range *rest, size_t place, uint64_t derived)
{
	uint64_t count = derived;
	int64_t highest = INT64_MIN;

	for (; rest->next != rest->end && llvm_adjusted_place(rest->next->index) == place;
	     rest->next++) {
		if (llvm_adjusted_lines(rest->next->index))
			highest = MAX(highest, (int64_t)count);
		count += rest->next->value;
	}
	return MAX(highest, (int64_t)count);
}

static void find_truths(struct mender *mender, const struct llvm_places *places,
			struct count_range adjustments)
{
	for (size_t i = 0; i < places->count; i++) {
		uint32_t term = places->items[i].term;
		int64_t count = take_true_count(&adjustments, i, mender->exact[term]);
		enum truth truth = TRUTH_NEVER_RAN;

		if (count < 0)
			truth = TRUTH_CONTRADICTED;
		else if (count > 0 && places->items[i].region->kind == LLVM_REGION_CODE)
			truth = TRUTH_RAN_CODE;
		else if (count > 0)
			truth = TRUTH_RAN;
		if (term) /* term 0 is the constant */
			mender->truths[term] = MAX(mender->truths[term], truth);
		mender->place_counts[term]++;
	}
}

static bool has_run(const struct mender *mender, size_t term)
{
	return mender->truths[term] >= TRUTH_RAN;
}

static bool has_rules(const struct mender *mender, size_t term)
{
	return has_run(mender, term) || mender->truths[term] == TRUTH_NEVER_RAN;
}

static bool has_ceiling(const struct mender *mender, size_t term)
{
	return mender->truths[term] == TRUTH_NEVER_RAN && (int64_t)mender->exact[term] <= 0;
}

/* The count that a term should have at least. */
static int64_t goal_of(const struct mender *mender, size_t term)
{
	if (mender->may_invent && (int64_t)mender->exact[term] <= 0)
		return mender->truths[term] == TRUTH_RAN_CODE;
	return has_run(mender, term);
}

static bool is_short(const struct mender *mender, size_t term, int64_t goal)
{
	return has_rules(mender, term) && (int64_t)mender->exact[term] < goal;
}

static bool needs_mending(const struct mender *mender)
{
	for (size_t term = 0; term < mender->term_count; term++)
		if (is_short(mender, term, goal_of(mender, term)))
			return true;
	return false;
}

/* A counter lies on the path if its region ran. Without a region, it does if it has counted. */
static bool is_on_path(const struct mender *mender, size_t term)
{
	if (mender->truths[term] == TRUTH_UNUSED)
		return mender->exact[term];
	return has_run(mender, term);
}

/* Leaves the amounts' costs in mender->weights. */
static void choose_amounts(struct mender *mender)
{
	size_t count = 0;

	for (size_t i = 0; i < mender->mapping->counter_count; i++) {
		size_t term = LLVM_FIRST_COUNTER_TERM + i;

		if (!mender->may_invent && !is_on_path(mender, term))
			continue;
		mender->raisable[count] = term;
		mender->weights[count++] = is_on_path(mender, term) ? COST_ON_PATH : COST_OFF_PATH;
	}
	mender->raisable_count = count;
	for (size_t term = 0; mender->may_invent && term < mender->term_count; term++)
		if (has_ceiling(mender, term))
			mender->weights[count++] =
				(double)COST_OF_INVENTING * mender->place_counts[term];
	mender->amount_count = count;
}

/* How far a term must rise to reach `count`. It is negative for a term that has room to fall. */
static double rise_to(const struct mender *mender, size_t term, int64_t count)
{
	return (double)count - (double)(int64_t)mender->exact[term];
}

/*
 * Adds the sums that keep a term from getting worse. So far, raising nothing satisfies them.
 * `excess` is the amount by which the term may pass its ceiling, if there are such amounts.
 */
static void add_sums(struct mender *mender, size_t term, size_t excess)
{
	memset(mender->weights, 0, mender->amount_count * sizeof(*mender->weights));
	llvm_mapping_weigh(mender->mapping, term, mender->scratch);
	for (size_t i = 0; i < mender->raisable_count; i++)
		mender->weights[i] = (double)(int64_t)mender->scratch[mender->raisable[i]];
	mender->sums[term] =
		llvm_simplex_add_sum(&mender->simplex, mender->weights,
				     MIN(rise_to(mender, term, goal_of(mender, term)), 0));
	if (!has_ceiling(mender, term))
		return;
	/* A ceiling is a floor under the opposite sum. */
	for (size_t i = 0; i < mender->raisable_count; i++)
		mender->weights[i] = -mender->weights[i];
	if (mender->may_invent)
		mender->weights[excess] = 1;
	llvm_simplex_add_sum(&mender->simplex, mender->weights, -rise_to(mender, term, 0));
}

static int set_up(struct mender *mender, uint64_t *work_left)
{
	size_t sum_count = 0;

	for (size_t term = 0; term < mender->term_count; term++)
		sum_count += has_rules(mender, term) + has_ceiling(mender, term);
	if (sum_count * mender->term_count > *work_left)
		return -E2BIG;
	*work_left -= sum_count * mender->term_count;
	choose_amounts(mender);
	llvm_simplex_deinit(&mender->simplex);

	int r = llvm_simplex_init(&mender->simplex, mender->weights, mender->amount_count,
				  sum_count, work_left);
	size_t excess = mender->raisable_count;

	for (size_t term = 0; r == 0 && term < mender->term_count; term++) {
		if (has_rules(mender, term))
			add_sums(mender, term, excess);
		excess += has_ceiling(mender, term);
	}
	return r;
}

/* Brings a term up to `goal`, unless that breaks a rule. 1 when it has, 0 when not, or -E2BIG. */
static int lift(struct mender *mender, size_t term, int64_t goal)
{
	struct llvm_simplex *simplex = &mender->simplex;
	double before =
		llvm_simplex_set_floor(simplex, mender->sums[term], rise_to(mender, term, goal));
	int r = llvm_simplex_solve(simplex);

	if (r != 0)
		return r;
	llvm_simplex_set_floor(simplex, mender->sums[term], before);
	return llvm_simplex_solve(simplex) == 1 ? 0 : -E2BIG;
}

/*
 * Lifts the negative terms to 0, then the code that ran to 1, and last the other places that ran.
 * Returns whether one of the first two kinds stayed short, or -E2BIG.
 */
static int lift_all(struct mender *mender)
{
	static const struct {
		enum truth least_truth;
		int64_t goal;
		bool is_needed;
	} rounds[] = {{TRUTH_NEVER_RAN, 0, true}, {TRUTH_RAN_CODE, 1, true}, {TRUTH_RAN, 1, false}};
	bool is_wanting = false;

	for (size_t i = 0; i < ARRAY_SIZE(rounds); i++) {
		for (size_t term = 0; term < mender->term_count; term++) {
			if (mender->truths[term] < rounds[i].least_truth ||
			    !is_short(mender, term, MIN(rounds[i].goal, goal_of(mender, term))))
				continue;

			int r = lift(mender, term, MIN(rounds[i].goal, goal_of(mender, term)));

			if (r < 0)
				return r;
			is_wanting |= r == 0 && rounds[i].is_needed;
		}
	}
	return is_wanting;
}

/* Returns as lift_all() does, or -ENOMEM. */
static int solve(struct mender *mender, uint64_t *work_left)
{
	int r = set_up(mender, work_left);

	return r < 0 ? r : lift_all(mender);
}

/* Adds the amounts to the counters, if they are all whole numbers. Returns as the header says. */
static int apply(struct mender *mender, uint64_t *counters)
{
	bool has_raised = false;

	for (size_t i = 0; i < mender->raisable_count; i++) {
		double amount = llvm_simplex_amount(&mender->simplex, i);

		if (!(amount > -0.5 && amount < MAX_RAISE))
			return -E2BIG;
		mender->scratch[i] = (uint64_t)(amount + 0.5);

		double error = amount - (double)mender->scratch[i];

		if (error < -0.001 || error > 0.001 ||
		    mender->scratch[i] > UINT64_MAX - mender->exact[mender->raisable[i]])
			return -E2BIG;
	}
	for (size_t i = 0; i < mender->raisable_count; i++) {
		counters[mender->raisable[i] - LLVM_FIRST_COUNTER_TERM] += mender->scratch[i];
		has_raised |= mender->scratch[i] != 0;
	}
	return has_raised;
}

int llvm_mender_run(const struct llvm_mapping *mapping, const struct llvm_places *places,
		    struct count_range adjustments, uint64_t *counters, uint64_t *work_left)
{
	_cleanup_(mender_deinit) struct mender mender;
	int r = mender_init(&mender, mapping, counters);

	if (r < 0)
		return r;
	find_truths(&mender, places, adjustments);
	if (!needs_mending(&mender))
		return 0;
	r = solve(&mender, work_left);
	if (r > 0) {
		mender.may_invent = true;
		r = solve(&mender, work_left);
	}
	return r < 0 ? r : apply(&mender, counters);
}
