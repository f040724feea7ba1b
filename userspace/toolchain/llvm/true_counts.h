/*
 * The true counts of a function's regions: what the counters give, plus the adjustments for open
 * calls (see toolchain/adjustments.h).
 *
 * An LLVM adjustment's detail names a place, by its index in struct llvm_places, and a number of
 * lines. With 0 lines it adds to how often the place was entered. Otherwise it adds to the place's
 * text from that many lines below its first line on: a call that stood above never got there.
 */
#pragma once

#include "toolchain/adjustments.h"
#include "toolchain/llvm/places.h"

#define LLVM_ADJUSTED_LINE_BITS 18
#define LLVM_MAX_ADJUSTED_PLACES (1U << (ADJUSTMENT_DETAIL_BITS - LLVM_ADJUSTED_LINE_BITS))

static inline uint64_t llvm_adjustment_index(size_t function, uint64_t place, uint32_t lines)
{
	return adjustment_index(function, place << LLVM_ADJUSTED_LINE_BITS | lines);
}

static inline size_t llvm_adjusted_place(uint64_t index)
{
	return adjustment_detail(index) >> LLVM_ADJUSTED_LINE_BITS;
}

static inline uint32_t llvm_adjusted_lines(uint64_t index)
{
	return index & ((1U << LLVM_ADJUSTED_LINE_BITS) - 1);
}
