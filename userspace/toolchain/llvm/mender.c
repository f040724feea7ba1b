#include "toolchain/llvm/mender.h"

#include <errno.h>

#include "base/macros.h"
#include "toolchain/llvm/simplex.h"

/* Far more than there can be open calls, and small enough for a double to add up exactly. */
#define MAX_RAISE (1LL << 40)

/* What is known of the places that have one term. A higher value overrides a lower. */
enum truth {
	TRUTH_UNUSED,
	TRUTH_NEVER_RAN,
	TRUTH_CONTRADICTED, /* the true count is negative */
	TRUTH_RAN,
};

/* The arrays have an item for each term, or for each counter that may be raised. */
struct mender {
	const struct llvm_mapping *mapping;
	size_t term_count;
	uint64_t *exact; /* the terms, from the counters as they were counted */
	uint64_t *scratch;
	uint8_t *truths;
	size_t *sums;	  /* the number in `simplex` of the sum that is the term's rise */
	size_t *raisable; /* the counters' terms, in the order of the amounts in `simplex` */
	size_t raisable_count;
	double *weights;
	struct llvm_simplex simplex;
};

static void mender_deinit(struct mender *mender)
{
	free(mender->exact);
	free(mender->scratch);
	free(mender->truths);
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
		.sums = calloc(count, sizeof(*mender->sums)),
		.raisable = calloc(count, sizeof(*mender->raisable)),
		.weights = calloc(count, sizeof(*mender->weights)),
	};
	if (!mender->exact || !mender->scratch || !mender->truths || !mender->sums ||
	    !mender->raisable || !mender->weights)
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

		if (count)
			truth = count > 0 ? TRUTH_RAN : TRUTH_CONTRADICTED;
		if (term) /* term 0 is the constant */
			mender->truths[term] = MAX(mender->truths[term], truth);
	}
}

static bool has_rules(const struct mender *mender, size_t term)
{
	return mender->truths[term] == TRUTH_RAN || mender->truths[term] == TRUTH_NEVER_RAN;
}

/* The count that a term should have at least. */
static int64_t goal_of(const struct mender *mender, size_t term)
{
	return mender->truths[term] == TRUTH_RAN;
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
static void find_raisable(struct mender *mender)
{
	for (size_t i = 0; i < mender->mapping->counter_count; i++) {
		size_t term = LLVM_FIRST_COUNTER_TERM + i;

		if (mender->truths[term] == TRUTH_RAN ||
		    (mender->truths[term] == TRUTH_UNUSED && mender->exact[term]))
			mender->raisable[mender->raisable_count++] = term;
	}
}

/* How far a term must rise to reach `count`. It is negative for a term that has room to fall. */
static double rise_to(const struct mender *mender, size_t term, int64_t count)
{
	return (double)count - (double)(int64_t)mender->exact[term];
}

/* Adds the sums that keep a term from getting worse. So far, raising nothing satisfies them. */
static void add_sums(struct mender *mender, size_t term)
{
	llvm_mapping_weigh(mender->mapping, term, mender->scratch);
	for (size_t i = 0; i < mender->raisable_count; i++)
		mender->weights[i] = (double)(int64_t)mender->scratch[mender->raisable[i]];
	mender->sums[term] =
		llvm_simplex_add_sum(&mender->simplex, mender->weights,
				     MIN(rise_to(mender, term, goal_of(mender, term)), 0));
	if (mender->truths[term] != TRUTH_NEVER_RAN || (int64_t)mender->exact[term] > 0)
		return;
	/* A ceiling is a floor under the opposite sum. */
	for (size_t i = 0; i < mender->raisable_count; i++)
		mender->weights[i] = -mender->weights[i];
	llvm_simplex_add_sum(&mender->simplex, mender->weights, -rise_to(mender, term, 0));
}

static int set_up(struct mender *mender, uint64_t *work_left)
{
	size_t ruled = 0;

	for (size_t term = 0; term < mender->term_count; term++)
		ruled += has_rules(mender, term);
	if (ruled * mender->term_count > *work_left)
		return -E2BIG;
	*work_left -= ruled * mender->term_count;
	find_raisable(mender);

	int r = llvm_simplex_init(&mender->simplex, mender->raisable_count, 2 * ruled, work_left);

	for (size_t term = 0; r == 0 && term < mender->term_count; term++)
		if (has_rules(mender, term))
			add_sums(mender, term);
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

static int lift_all(struct mender *mender)
{
	for (int64_t goal = 0; goal <= 1; goal++)
		for (size_t term = 0; term < mender->term_count; term++)
			if (goal <= goal_of(mender, term) && is_short(mender, term, goal) &&
			    lift(mender, term, goal) < 0)
				return -E2BIG;
	return 0;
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
	r = set_up(&mender, work_left);
	if (r < 0)
		return r;
	r = lift_all(&mender);
	if (r < 0)
		return r;
	return apply(&mender, counters);
}
