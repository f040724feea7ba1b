/*
 * Finds the blocks in which a resident's activations (see residents.h) stand.
 *
 * The counters that the machine code raises on its way to the site are those of a flow from the
 * entry to the right block, give or take a counter that the compiler has moved. So the fit is the
 * flow that is nearest to those counters, among the flows that stop in a block with the
 * activation's line. The order of the increments plays no part, since an optimizer does not keep
 * it.
 *
 * Several blocks can fit equally, as in `a && f()`. The counters that can come next tell them
 * apart, and after those the landmarks (see landmarks.h).
 */
#pragma once

#include "toolchain/gcov/network.h"
#include "toolchain/gcov/trail.h"

/* How a counter of the trail compares with the fitted flow, from best to worst. */
enum gcov_fit_quality {
	GCOV_FIT_EQUAL,
	GCOV_FIT_PUT_OFF,  /* the code raises it soon after the site */
	GCOV_FIT_HOISTED,  /* the code has just raised it, ahead of its arc */
	GCOV_FIT_HELD,	   /* the code may be keeping it in a register */
	GCOV_FIT_CONFLICT, /* no moved increment explains the difference */
};

/* Set the first fields, and leave the rest zero. */
struct gcov_fit {
	const struct call_site *site;
	const struct gcov_resident *resident; /* it must have notes */
	const struct gcov_trail *trail;
	/* The resident's; one without a line can be in any block. */
	const struct gcov_activation *activations;
	size_t activation_count;
	bool is_in_exec; /* as in struct gcov_residents */

	/* The results, for each activation. */
	uint32_t blocks[DEBUG_MAX_POSITIONS];
	/* The counter of the block's exit, if clang has raised it already; or GCOV_NO_COUNTER. */
	uint32_t early_counters[DEBUG_MAX_POSITIONS];
	enum gcov_fit_quality quality; /* that of the worst counter */

	struct gcov_network network;
};

void gcov_fit_deinit(struct gcov_fit *fit);

/*
 * `finished` is how many whole calls the path may hold besides, from other inlined copies. Returns
 * 0; -ENOENT or -E2BIG if there is no fit; or -ENOMEM.
 */
int gcov_fit_solve(struct gcov_fit *fit, size_t finished);

/* What a counter lacks, by the fit. */
int64_t gcov_fit_change(const struct gcov_fit *fit, uint32_t counter);
