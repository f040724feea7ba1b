/*
 * The path to an open call in a function from rustc, continued to an end of the function.
 *
 * rustc puts its counters wherever the fewest will do, so a region's count may follow from counters
 * that come long after it. But the counts of a whole tour are right. rustc takes these for ends: a
 * return, a call that cannot return, and every point of a loop that has no way out. A failed check,
 * as for overflow, is none. Nor is a panic or an exit inside an inlined callee. An `.await` that
 * has to wait is an end, and a later tour begins there.
 */
#pragma once

#include "toolchain/llvm/calls/evidence.h"

#define LLVM_TOUR_CALLEES 16
#define LLVM_TOUR_MEMOS 64

struct llvm_tour {
	const struct llvm_frame *frame;
	struct llvm_onward onward;
	struct llvm_code_index index;
	/* These have a value for every term. */
	uint64_t *derived; /* from the counters of the path alone */
	uint64_t *total;   /* how often the whole tour enters it */
	uint64_t *turns;   /* how often the path enters it in whole turns of an unrolled loop */
	uint64_t *fingerprints;

	bool is_whole;	 /* without an end, `total` is no more than `derived` */
	bool is_resumed; /* the path begins at an `.await` */
	struct llvm_stretch way_on;

	/* The remaining fields are caches. */
	struct llvm_tour_callee {
		uint64_t address;
		bool is_check;
	} callees[LLVM_TOUR_CALLEES];
	struct llvm_tour_memo {
		uint64_t fingerprint;
		bool has_least, has_avoidable;
		int64_t least, avoidable;
	} memos[LLVM_TOUR_MEMOS];
};

/* The frame must have a place. 0 or -ENOMEM. */
int llvm_tour_init(struct llvm_tour *tour, const struct llvm_frame *frame);
void llvm_tour_deinit(struct llvm_tour *tour);

/* Whether a block ends in a call that cannot return, other than that of a failed check. */
bool llvm_tour_may_end_at(struct llvm_tour *tour, uint32_t block);
/* Whether evaluated terms can be those of one whole run through the function. */
bool llvm_tour_is_possible(const struct llvm_tour *tour, const uint64_t *terms);
/* The fewest entries to a term among the tours with this path. The path has made no more. */
int64_t llvm_tour_find_least(struct llvm_tour *tour, uint32_t term);
/* How many entries to a term another path to the call avoids. This path has made no fewer. */
int64_t llvm_tour_find_avoidable(struct llvm_tour *tour, uint32_t term);
