/*
 * The functions to evaluate for a label's lines.
 *
 * A test runs a small part of a module, so evaluating only the functions that it counted in saves
 * most of the time. But a lambda's lines lie inside the function around it, and would show that
 * function's count if the lambda were left out. So the functions inside a chosen one come along.
 */
#pragma once

#include "toolchain/reporting.h"

struct label_functions {
	struct module *module;
	size_t function_limit; /* above every index that function_of() gives */
	/* The text of each function whose end is known, in the order of the source. */
	struct function_span *spans;
	size_t span_count, span_capacity;
	/* Which function lies inside which, by the outer one. */
	struct function_nest *nests;
	size_t nest_count, nest_capacity;
	struct function_set chosen;
};

/*
 * Finds the functions that lie inside others, in the files that `sink` opens. `functions` must
 * start zeroed. Call label_functions_deinit() even after a failure.
 */
int label_functions_init(struct label_functions *functions, struct module *module,
			 struct coverage_sink *sink, struct error *error);
void label_functions_deinit(struct label_functions *functions);

/* Sets `chosen` for a label's sorted counts. 0, -ENOMEM, or -EBADMSG for another module's. */
int label_functions_choose(struct label_functions *functions, const struct counts *counts);
