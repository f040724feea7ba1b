#include "toolchain/llvm/races.h"

#include <errno.h>
#include <stdio.h>

#include "base/array.h"
#include "toolchain/llvm/covfun.h"
#include "toolchain/llvm/names.h"
#include "toolchain/llvm/true_counts.h"

/* A smaller contradiction can come from a few calls whose stacks are missing. */
#define MIN_CONTRADICTION 100
/* The contradiction is only one sample of the noise. Another difference may be this much worse. */
#define NOISE_MARGIN 64
/* Functions with more places times terms than this are not examined. */
#define MAX_WORK (1ULL << 26)
#define MAX_NAMED 3

/* A term, as the counters that it adds and those that it subtracts. */
struct balance {
	double added, subtracted;
	bool adds_a_zero;
};

struct suspect {
	const struct llvm_mapping *mapping;
	const struct llvm_places *places;
	const uint64_t *terms;
	uint64_t *weights;
};

static struct balance balance_of(const struct suspect *suspect, size_t place)
{
	struct balance balance = {0};

	llvm_mapping_weigh(suspect->mapping, suspect->places->items[place].term, suspect->weights);
	for (size_t i = 0; i < suspect->mapping->counter_count; i++) {
		size_t term = LLVM_FIRST_COUNTER_TERM + i;
		int64_t weight = (int64_t)suspect->weights[term];
		double share = (double)weight * (double)suspect->terms[term];

		if (weight > 0)
			balance.added += share;
		else
			balance.subtracted -= share;
		balance.adds_a_zero |= weight > 0 && !suspect->terms[term];
	}
	return balance;
}

/* Whether the two sides could be one number, of which each has lost its own share. */
static bool is_close(struct balance balance)
{
	return balance.subtracted < 2 * balance.added && balance.added < 2 * balance.subtracted;
}

/* The size of the worst contradiction that only a race explains, or 0. */
static double find_noise(const struct suspect *suspect, const int64_t *counts)
{
	double noise = 0;

	for (size_t i = 0; i < suspect->places->count; i++) {
		if (counts[i] > -MIN_CONTRADICTION)
			continue;

		struct balance balance = balance_of(suspect, i);

		if (is_close(balance) && !balance.adds_a_zero)
			noise = MAX(noise, -(double)counts[i]);
	}
	return noise;
}

/* The highest count of the places inside one, among those that `is_sure` marks. */
static int64_t highest_inside(const struct llvm_places *places, size_t outer, const bool *is_sure,
			      const int64_t *counts)
{
	const struct llvm_region *around = places->items[outer].region;
	int64_t highest = 0;

	if (around->kind != LLVM_REGION_CODE && around->kind != LLVM_REGION_EXPANSION)
		return 0;
	for (size_t i = outer + 1; i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;

		/* The macros that a file uses have higher numbers than that file. */
		if (region->file < around->file ||
		    (region->file == around->file && region->end > around->end))
			break;
		if (is_sure[i])
			highest = MAX(highest, counts[i]);
	}
	return highest;
}

/* Replaces the counts that `noise` can explain. Places with one term get one count. */
static int replace_doubtful(const struct suspect *suspect, double noise, int64_t *counts)
{
	const struct llvm_places *places = suspect->places;
	_cleanup_free_ bool *is_sure = calloc(places->count, sizeof(*is_sure));
	_cleanup_free_ bool *is_doubtful = calloc(places->count, sizeof(*is_doubtful));
	_cleanup_free_ int64_t *proven =
		calloc(llvm_mapping_term_count(suspect->mapping), sizeof(*proven));

	if (!is_sure || !is_doubtful || !proven)
		return -ENOMEM;
	for (size_t i = 0; i < places->count; i++) {
		struct balance balance = balance_of(suspect, i);

		is_sure[i] = balance.subtracted == 0;
		is_doubtful[i] = is_close(balance) && (double)counts[i] <= NOISE_MARGIN * noise;
	}
	for (size_t i = 0; i < places->count; i++) {
		int64_t inside = is_doubtful[i] ? highest_inside(places, i, is_sure, counts) : 0;

		proven[places->items[i].term] = MAX(proven[places->items[i].term], inside);
	}
	/* What a loop inside has counted can be far more than the entries to the region. */
	for (size_t i = 0; i < places->count; i++)
		if (is_doubtful[i])
			counts[i] = MIN(proven[places->items[i].term], MAX(counts[i], 1));
	return 0;
}

static bool has_contradiction(const int64_t *counts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (counts[i] <= -MIN_CONTRADICTION)
			return true;
	return false;
}

int llvm_races_settle(const struct llvm_module *module, const struct llvm_mapping *mapping,
		      const struct llvm_places *places, const uint64_t *terms, int64_t *counts)
{
	size_t term_count = llvm_mapping_term_count(mapping);

	if (module->is_rustc || !has_contradiction(counts, places->count) ||
	    places->count * MAX(term_count, places->count) > MAX_WORK)
		return 0;

	_cleanup_free_ uint64_t *weights = calloc(term_count, sizeof(*weights));
	struct suspect suspect = {mapping, places, terms, weights};

	if (!weights)
		return -ENOMEM;

	double noise = find_noise(&suspect, counts);

	if (noise == 0)
		return 0;
	return replace_doubtful(&suspect, noise, counts) < 0 ? -ENOMEM : 1;
}

/* A walk over a tally's functions. Its arrays are reused from one function to the next. */
struct search {
	const struct llvm_tally *tally;
	struct llvm_mapping mapping;
	struct llvm_places places;
	uint64_t *terms;
	int64_t *counts;
	size_t term_capacity, count_capacity;
};

static void search_deinit(struct search *search)
{
	llvm_mapping_deinit(&search->mapping);
	llvm_places_deinit(&search->places);
	free(search->terms);
	free(search->counts);
}

/* Most functions have counted too little for a contradiction, and need no decoding. */
static bool has_counted_enough(const uint64_t *counters, size_t count)
{
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += counters[i];
	return count > 1 && total >= 3 * MIN_CONTRADICTION;
}

static int decode(struct search *search, size_t function)
{
	int r = llvm_covfun_load_mapping(search->tally->module, function, &search->mapping);

	if (r < 0)
		return r;
	r = llvm_mapping_decode_regions(&search->mapping);
	if (r < 0)
		return r;
	return llvm_places_find(&search->places, &search->mapping);
}

/* 1 when the function has raced, 0 when it has not or its mapping is unusable, or -ENOMEM. */
static int has_raced(struct search *search, size_t index)
{
	const struct llvm_tally *tally = search->tally;
	const struct llvm_function *function = &tally->module->functions[index];
	const uint64_t *counters = tally->counters + function->first_counter;

	if (!has_counted_enough(counters, function->counter_count))
		return 0;

	int r = decode(search, index);

	if (r < 0)
		return r == -ENOMEM ? r : 0;
	if (ARRAY_RESERVE(search->terms, search->term_capacity,
			  llvm_mapping_term_count(&search->mapping)) < 0 ||
	    ARRAY_RESERVE(search->counts, search->count_capacity, search->places.count) < 0)
		return -ENOMEM;
	memcpy(search->terms + LLVM_FIRST_COUNTER_TERM, counters,
	       function->counter_count * sizeof(*counters));
	llvm_mapping_evaluate(&search->mapping, search->terms);

	struct count_range rest = adjustments_of(&tally->base.adjustments, index);

	for (size_t i = 0; i < search->places.count; i++) {
		uint64_t count = search->terms[search->places.items[i].term];

		for (; rest.next != rest.end && llvm_adjusted_place(rest.next->index) == i;
		     rest.next++)
			count += llvm_adjusted_lines(rest.next->index) ? 0 : rest.next->value;
		search->counts[i] = (int64_t)count;
	}
	return llvm_races_settle(tally->module, &search->mapping, &search->places, search->terms,
				 search->counts);
}

static void append_name(struct buffer *names, struct llvm_module *module, size_t function)
{
	const char *name = llvm_names_get(&module->base, function);

	name = name ? llvm_names_without_file(name) : "?";
	buffer_bytes(names, ", ", names->size ? 2 : 0);
	buffer_bytes(names, name, strlen(name));
}

int llvm_races_note(const struct llvm_tally *tally, struct findings *findings)
{
	struct llvm_module *module = tally->module;
	_cleanup_(search_deinit) struct search search = {.tally = tally};
	_cleanup_(buffer_deinit) struct buffer names = {0};
	size_t count = 0;
	char more[48] = "";

	if (module->is_rustc || !llvm_module_can_be_mended(module))
		return 0;
	for (size_t i = 0; i < module->function_count; i++) {
		int r = has_raced(&search, i);

		if (r < 0)
			return r;
		if (r && count++ < MAX_NAMED)
			append_name(&names, module, i);
	}
	if (!count)
		return 0;
	if (!buffer_zeros(&names, 1))
		return -ENOMEM;
	if (count > MAX_NAMED)
		snprintf(more, sizeof(more), " and %zu more functions", count - MAX_NAMED);
	findings_add(findings, &cause_raced_counters, module->base.path,
		     "the counts of %s%s contradict each other, as when threads lose increments; "
		     "a report shows code there as run only where the counters prove it",
		     (char *)names.data, more);
	return 0;
}
