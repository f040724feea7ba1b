/*
 * Which of a module's functions a piece of machine code belongs to, and to which of their lines.
 *
 * The residents of a machine function are the functions whose counters it raises: its own, and
 * those that were inlined into it. So one instruction can be inside several calls at once, and the
 * debug information has a frame for each. But frames and residents do not match one for one. GCC
 * inlines small functions before it adds counters. Such a callee has a frame and no flow of its
 * own, and its lines are in its caller's blocks.
 */
#pragma once

#include "toolchain/code/call_site.h"
#include "toolchain/gcov/flow.h"
#include "toolchain/gcov/line_table.h"
#include "toolchain/gcov/module.h"

/* How the machine function raises a counter. */
enum gcov_trace {
	GCOV_TRACE_NONE,  /* its arc was optimized away, or the increment was not understood */
	GCOV_TRACE_PLAIN, /* by fixed amounts */
	GCOV_TRACE_VAGUE, /* somewhere by an amount that depends on data, as in place of a branch */
};

struct gcov_resident {
	size_t function; /* in the module */
	const struct gcov_array *counters;
	const struct gcov_notes *notes;		     /* NULL when they were not found */
	const struct gcov_notes_function *described; /* likewise */
	uint8_t *traces;			     /* by counter: an enum gcov_trace */
	/* With notes. */
	struct gcov_flow flow;
	struct gcov_line_table table;
	/*
	 * How many of its increments lie in each inlined copy of its text. Only for a resident that
	 * shares that text with another, as the instances of a template do.
	 */
	struct counts copies;
};

/* Start it zeroed. */
struct gcov_residents {
	struct gcov_resident *items; /* by rising function */
	size_t count;
	struct debug_info *debug;
	bool is_in_exec; /* the site calls one of libgcov's exec wrappers, and so has no fake arc */
};

/* A call of a resident that is under way at some instruction. */
struct gcov_activation {
	struct gcov_resident *resident;
	uint64_t copy; /* as in struct source_position; 0 for the outermost frame */
	/* One mention of the line that it stands on; NULL if its notes lack that line. */
	const struct gcov_mention *line;
	/* A call without a line, as when two were merged. `line` is then that of earlier code. */
	bool is_past_line;
	/* The latest other line on the way here, or NULL. gcov_residents_locate() leaves it out. */
	const struct gcov_mention *line_before;
};

/* 0 or -ENOMEM. A resident whose notes are damaged is taken to have none. */
int gcov_residents_init(struct gcov_residents *residents, struct gcov_module *module,
			const struct call_site *site);
void gcov_residents_deinit(struct gcov_residents *residents);

/* Lists the activations at an address, outermost first. Returns how many. */
size_t gcov_residents_locate(const struct gcov_residents *residents, uint64_t address,
			     struct gcov_activation out[DEBUG_MAX_POSITIONS]);

/* Which of the resident's counters an increment raises, or GCOV_NO_COUNTER. */
uint32_t gcov_resident_counter(const struct gcov_resident *resident,
			       const struct graph_increment *increment);
