#include "toolchain/llvm/calls/way.h"

#include "base/macros.h"

#define MAX_WORK (1 << 26) /* terms and places that one search may look at */
/* A region that is not entered weighs more than the negative one that entering it may leave. */
#define COST_OF_MISS 4

/* How far the terms are from those of a way to the call. 0 when they are such a way. */
static uint64_t cost_of(const struct llvm_stand *stand, const uint64_t *terms)
{
	const struct llvm_places *places = &stand->frame->places;
	uint64_t cost = 0;

	for (size_t i = 0; i < places->count; i++)
		if (places->items[i].region->kind == LLVM_REGION_CODE)
			cost += MAX(-(int64_t)terms[places->items[i].term], 0);
	for (size_t i = 0; i < stand->open_count; i++)
		if (stand->open[i]->term && (int64_t)terms[stand->open[i]->term] < 1)
			cost += COST_OF_MISS * (1 - terms[stand->open[i]->term]);
	return cost;
}

/* Whether the path's own counters can serve. */
static bool is_plain_path(const struct llvm_stand *stand, const uint64_t *terms)
{
	const struct llvm_frame *frame = stand->frame;

	for (size_t i = 0; i < frame->mapping.counter_count; i++)
		if (terms[LLVM_FIRST_COUNTER_TERM + i] > 1)
			return false;
	/* On its way out of a block, a `return` stands in text whose count it does not add to. */
	if (frame->route->site->is_selected || !cost_of(stand, terms))
		return true;
	/* Outside a call, the code may have entered a region and have yet to count that. */
	for (size_t i = 0; !frame->route->site->is_in_call && i < stand->open_count; i++)
		for (size_t j = 0; j < frame->mapping.counter_count; j++)
			if (stand->counters[j].is_next && stand->counters[j].home == stand->open[i])
				return true;
	/* Without a position of its own, the regions around the call are only a bound. */
	return !frame->positions || stand->is_in_macro;
}

/* Raises the counter that lowers the cost most. Returns the new cost. */
static uint64_t improve(const struct llvm_stand *stand, uint64_t *terms, uint64_t cost)
{
	const struct llvm_mapping *mapping = &stand->frame->mapping;
	uint64_t *counters = terms + LLVM_FIRST_COUNTER_TERM, *best = NULL;

	for (size_t i = 0; i < mapping->counter_count; i++) {
		if (counters[i])
			continue;
		counters[i] = 1;
		llvm_mapping_evaluate(mapping, terms);

		uint64_t tried = cost_of(stand, terms);

		if (tried < cost) {
			cost = tried;
			best = &counters[i];
		}
		counters[i] = 0;
	}
	if (best)
		*best = 1;
	llvm_mapping_evaluate(mapping, terms);
	return cost;
}

static bool search(const struct llvm_stand *stand, uint64_t *terms)
{
	const struct llvm_frame *frame = stand->frame;
	uint64_t step = frame->mapping.counter_count *
			(llvm_mapping_term_count(&frame->mapping) + frame->places.count);
	uint64_t cost, before = UINT64_MAX, work = 0;

	for (size_t i = 0; i < frame->mapping.counter_count; i++)
		terms[LLVM_FIRST_COUNTER_TERM + i] = stand->counters[i].is_recent;
	for (size_t i = 0; i < stand->open_count; i++)
		if (llvm_stand_counter(stand, stand->open[i]->term))
			terms[stand->open[i]->term] = 1;
	llvm_mapping_evaluate(&frame->mapping, terms);
	for (cost = cost_of(stand, terms); cost && cost < before && (work += step) < MAX_WORK;) {
		before = cost;
		cost = improve(stand, terms, cost);
	}
	return !cost;
}

bool llvm_way_find(const struct llvm_stand *stand, uint64_t *terms)
{
	llvm_frame_count_path(stand->frame, terms);
	return is_plain_path(stand, terms) || search(stand, terms);
}
