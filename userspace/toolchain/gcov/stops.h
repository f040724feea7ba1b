/*
 * What the adjustments (see toolchain/adjustments.h) of the gcov toolchains mean.
 *
 * A flow is one call's way through its function's graph. A call that is open as its process ends is
 * a flow that stopped in some block, and one that is open as a child starts is a flow that began
 * there. That counts as -1 stops, since the child's counters lack all that led to the block.
 *
 * The top two bits of an adjustment's detail give its kind:
 *
 *   stop     This many flows stopped in a block, having begun so many of the lines that the notes
 *            list for the block.
 *   counter  Add this to one of the function's counters. A compiler can raise a counter earlier or
 *            later than control takes its arc, and a stop can fall in between.
 *   loose    A stop for which the run had no notes. It has the latest counter that the flow raised,
 *            and the line on which it stood; the report finds the block from those.
 *
 * A stop in a call that has a fake arc changes no arc, and is recorded only to save its line.
 */
#pragma once

#include "toolchain/gcov/flow.h"
#include "toolchain/gcov/line_table.h"

/* As a number of lines: every line of the block. */
#define GCOV_ALL_LINES 0xffff
#define GCOV_NO_COUNTER UINT32_MAX

struct gcov_loose_stop {
	uint32_t last_counter; /* among the function's; GCOV_NO_COUNTER if it raised none */
	uint32_t line;
	bool is_in_call;
};

/* These append one adjustment, and return 0, -ENOMEM, or -E2BIG if a number does not fit. */
int gcov_adjust_stop(struct counts *out, size_t function, uint32_t block, uint32_t lines);
int gcov_adjust_counter(struct counts *out, size_t function, uint32_t counter, int64_t change);
int gcov_adjust_loose(struct counts *out, size_t function, struct gcov_loose_stop stop);

/* One function's stops. Start with a zeroed struct, which can then be reused. */
struct gcov_stops {
	/* By block and lines. Each value includes those of the block's earlier items. */
	struct counts sums;
	struct gcov_line_table table; /* read only for loose stops */
};

void gcov_stops_deinit(struct gcov_stops *stops);

/*
 * Applies a function's adjustments to the flow that gcov_flow_read() has just read, and solves it.
 * Returns as gcov_flow_solve() does, or -ENOMEM. Adjustments that do not fit are -EBADMSG.
 */
int gcov_stops_solve(struct gcov_stops *stops, struct gcov_flow *flow,
		     const struct gcov_notes *notes, const struct gcov_notes_function *function,
		     struct count_range adjustments);
/* How many flows entered the mention's block, and stopped before they came to its line. */
int64_t gcov_stops_before(const struct gcov_stops *stops, const struct gcov_mention *mention);
