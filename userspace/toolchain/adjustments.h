/*
 * Adjustments: what a report must add to the counts that it derives, to make them true.
 *
 * Most counts are derived from the counters by the rule that every call which starts also ends. A
 * call is open when it is on a stack as its process ends, or as a forked child begins. Open calls
 * break that rule, and each breaks it in a way that depends only on where the call stands. So a
 * toolchain works out once, for each such address, what a call that is open there at an end makes
 * wrong. A call that is open at a child's start makes the opposite wrong.
 *
 * An adjustment is a `struct count` whose index lies above those of all counters, and whose value
 * is signed. So adjustments add up like counts, and a label holds both in one list. The index names
 * a function, as function_of() numbers them, and a detail whose meaning is the toolchain's.
 */
#pragma once

#include "toolchain/counts.h"

#define ADJUSTMENT_BIT (1ULL << 62)
#define ADJUSTMENT_DETAIL_BITS 38
#define ADJUSTMENT_MAX_FUNCTIONS (1ULL << 24)

static inline uint64_t adjustment_index(uint64_t function, uint64_t detail)
{
	return ADJUSTMENT_BIT | function << ADJUSTMENT_DETAIL_BITS | detail;
}

static inline bool is_adjustment(uint64_t index)
{
	return index >= ADJUSTMENT_BIT;
}

static inline uint64_t adjustment_function(uint64_t index)
{
	return (index - ADJUSTMENT_BIT) >> ADJUSTMENT_DETAIL_BITS;
}

static inline uint64_t adjustment_detail(uint64_t index)
{
	return index & ((1ULL << ADJUSTMENT_DETAIL_BITS) - 1);
}

/* One function's adjustments, by rising detail, among sorted counts. `counts` may be NULL. */
static inline struct count_range adjustments_of(const struct counts *counts, uint64_t function)
{
	return counts_range(counts, adjustment_index(function, 0),
			    adjustment_index(function, 0) + (1ULL << ADJUSTMENT_DETAIL_BITS));
}

/* How well a toolchain has understood an open call. */
enum call_verdict {
	CALL_EXACT,
	CALL_MERGED,   /* not quite: the optimiser has merged lines there, or delays increments */
	CALL_UNPLACED, /* to within a macro's use, or other text that has no lines of its own */
	CALL_ROUGH,    /* to within a straight run of code, for lack of debug information */
	CALL_UNKNOWN,  /* nothing was adjusted, and lines of its function may be wrong */
};
