/*
 * The branches and conditions of the function that object_lines.h has at hand, block by block. Call
 * the first two functions once its graph is set, and then the third for each of its lines.
 */
#pragma once

#include "toolchain/gcov/object_lines.h"

/* Reads the decisions of -fcondition-coverage. 0, -EBADMSG or -ENOMEM. */
int gcov_outcomes_read_decisions(struct gcov_object_lines *lines,
				 const struct gcov_notes_function *function,
				 const struct gcov_function_counters *counters);
/*
 * Finds each block's lines in `home`, the file that defines the function, to tell where a branch
 * leads. Returns the last of all those lines, or -ENOMEM.
 */
int64_t gcov_outcomes_find_spans(struct gcov_object_lines *lines, const struct gcov_source *home);

/*
 * Appends the branches and the conditions of a block that is attached to the line at hand.
 * `is_at_home` says that this line is in `home`. 0 or -ENOMEM.
 */
int gcov_outcomes_append(struct gcov_object_lines *lines, uint32_t index, bool is_at_home);
