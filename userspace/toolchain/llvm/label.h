/*
 * Evaluates one label's counts, and finds the few functions that `who` has to evaluate.
 *
 * A definition without counters can still decide a line: an unused closure makes its lines 0 inside
 * a function that ran. Such a definition has no function index. A function_set therefore names it
 * by function_count + 1 + the definition's index, which is above every result of
 * llvm_module_function_of().
 */
#pragma once

#include "toolchain/reporting.h"

/* See evaluate_label and list_stretches in struct toolchain_reporting. */
int llvm_label_evaluate(struct module *base, const struct label_counts *label,
			struct coverage_sink *sink, struct error *error);
int llvm_label_list_stretches(struct module *base, struct coverage_sink *sink,
			      struct stretch_visitor *visitor, struct error *error);
