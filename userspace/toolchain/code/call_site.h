/* Where an open call stands (see adjustments.h), with all that is known of the code around it. */
#pragma once

#include "toolchain/code/debug_info.h"
#include "toolchain/code/graph.h"

struct call_site {
	/*
	 * An address in the file. With `is_in_call`, the last byte of a call instruction that has
	 * not returned. Without, the start of an instruction that has yet to run. Either way, just
	 * the instructions of its block that lie wholly below this address have finished.
	 */
	uint64_t address;
	bool is_in_call;
	const struct graph *graph;     /* of its function; NULL when that cannot be decoded */
	const struct graph_path *path; /* from the entry to here; NULL when none was found */
	bool is_selected;	       /* the path agrees with the selector on the stack */
	struct debug_info *debug;      /* NULL when the file has none */
};
