/*
 * The lines, functions, branches and conditions of one object, as gcov counts them.
 *
 * A function cannot be reported by itself, because several functions can have code on one line, as
 * when a header's function is inlined into each. gcov then numbers their branches in one series,
 * and does not simply add their counts (see emit_line()). So each function that is added leaves its
 * share of each line, and gcov_object_lines_finish() joins the shares.
 *
 * Functions that start on the same line form a group, as the instances of a template do. The shares
 * of a group's functions are not joined on the lines of their own bodies. Each function reports
 * those lines separately, so the report adds up the functions' counts, and adds up their branches
 * by their order on the line.
 */
#pragma once

#include "toolchain/gcov/line_graph.h"
#include "toolchain/gcov/stops.h"

/* What one function has counted. */
struct gcov_function_counters {
	bool is_discarded; /* the linker has kept another object's copy, so nothing was counted */
	struct gcda_array arcs;
	bool has_conditions;
	struct gcda_array conditions;
	struct count_range adjustments;
};

/* Branches or conditions, without their places. */
struct gcov_item_list {
	struct coverage_item *items;
	size_t count, capacity;
};

/* Start with a zeroed struct, which can then be reused for one object after another. */
struct gcov_object_lines {
	struct gcov_sources sources;
	struct gcov_line_share *shares;
	size_t share_count, share_capacity;
	struct gcov_item_list branches, conditions; /* of the shares */
	/* For the function at hand. */
	struct gcov_mentions mentions;
	struct gcov_flow flow;
	struct gcov_stops stops;
	struct gcov_line_graph graph;
	struct gcov_decision *decisions; /* by block */
	size_t decision_capacity;
	struct gcov_block_span *spans; /* by block */
	size_t span_capacity;
};

void gcov_object_lines_deinit(struct gcov_object_lines *lines);

/* Starts on an object. `data_path` is its .gcda, as compiled in. */
void gcov_object_lines_start(struct gcov_object_lines *lines, const struct gcov_notes *notes,
			     const char *data_path, struct coverage_sink *sink);
/* Adds a function of the object's notes. Functions can come in any order. */
int gcov_object_lines_add(struct gcov_object_lines *lines,
			  const struct gcov_notes_function *function,
			  const struct gcov_function_counters *counters, struct error *error);
/* Gives the sink the lines of all functions that were added. */
int gcov_object_lines_finish(struct gcov_object_lines *lines, struct error *error);
