/*
 * Decodes a coverage mapping, mends it, and looks for a race. The input is the counters, an
 * adjustment for each of the first places, and then the mapping.
 */
#include <assert.h>

#include "toolchain/llvm/mender.h"
#include "toolchain/llvm/races.h"

#define COUNTERS 12
#define ADJUSTED 12

static uint64_t *evaluate(const struct llvm_mapping *mapping, const uint64_t *counters)
{
	uint64_t *terms = calloc(llvm_mapping_term_count(mapping), sizeof(*terms));

	memcpy(terms + LLVM_FIRST_COUNTER_TERM, counters, COUNTERS * sizeof(*counters));
	llvm_mapping_evaluate(mapping, terms);
	return terms;
}

static void look_for_race(const struct llvm_mapping *mapping, const struct llvm_places *places,
			  const uint64_t *counters)
{
	_cleanup_free_ uint64_t *terms = evaluate(mapping, counters);
	_cleanup_free_ int64_t *counts = calloc(places->count, sizeof(*counts));

	for (size_t i = 0; i < places->count; i++)
		counts[i] = (int64_t)terms[places->items[i].term];
	llvm_races_settle(&(struct llvm_module){0}, mapping, places, terms, counts);
	for (size_t i = 0; i < places->count; i++)
		assert(counts[i] <= 1 || counts[i] <= (int64_t)terms[places->items[i].term]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(llvm_mapping_deinit) struct llvm_mapping mapping = {0};
	_cleanup_(llvm_places_deinit) struct llvm_places places = {0};
	_cleanup_(counts_deinit) struct counts adjustments = {0};
	struct cursor input = cursor_make("input", data, size);
	uint64_t counted[COUNTERS], counters[COUNTERS], work_left = 1 << 22;

	for (size_t i = 0; i < COUNTERS; i++)
		counters[i] = counted[i] = cursor_uleb(&input);
	for (size_t i = 0; i < ADJUSTED; i++)
		counts_append(&adjustments, llvm_adjustment_index(0, i, 0),
			      (int8_t)cursor_u8(&input));
	if (llvm_mapping_decode(&mapping, input, COUNTERS) < 0 ||
	    llvm_mapping_decode_regions(&mapping) < 0 || llvm_places_find(&places, &mapping) < 0)
		return 0;

	int raised = llvm_mender_run(&mapping, &places, adjustments_of(&adjustments, 0), counters,
				     &work_left);

	assert((raised == 1) == (memcmp(counters, counted, sizeof(counted)) != 0));
	for (size_t i = 0; i < COUNTERS; i++)
		assert(counters[i] >= counted[i]);
	look_for_race(&mapping, &places, counted);
	return 0;
}
