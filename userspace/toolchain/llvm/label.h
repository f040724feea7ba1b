/*
 * Evaluates one label's counts, and finds the few functions that `who FILE:LINE` has to evaluate.
 *
 * A definition without counters can still decide a line: an unused closure makes its lines 0 inside
 * a function that ran. Such a definition has no function index. A function_set therefore names it
 * by function_count + 1 + the definition's index, which is above every result of
 * llvm_module_function_of().
 */
#pragma once

#include "toolchain/reporting.h"

/* See evaluate_label and functions_at_line in struct toolchain_reporting. */
int llvm_label_evaluate(struct module *base, const struct label_counts *label,
			struct coverage_sink *sink, struct error *error);
int llvm_label_functions_at_line(struct module *base, struct coverage_sink *sink, uint32_t line,
				 struct function_set *out, struct error *error);
