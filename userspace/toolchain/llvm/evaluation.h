/*
 * Turns a module's counters into lines, functions, branches, regions and MC/DC conditions.
 *
 * Each definition (definitions.h) is evaluated in turn: its mapping (mapping.h) gives its regions
 * their counts, and places.h says where a report shows them. Functions, branches, regions and
 * conditions (mcdc.h) go to the sink at once. A line's count depends on every function in its file
 * (line_counts.h), so a file's regions wait until the last definition that mentions it is done.
 */
#pragma once

#include "toolchain/llvm/module.h"
#include "toolchain/reporting.h"

/* What to evaluate. The caller must have called llvm_definitions_load(). */
struct llvm_evaluation_input {
	struct llvm_module *module;
	/*
	 * Give either `counters` and `bitmaps`, which cover the whole module, or `counts`, sorted
	 * by index. `counters` is NULL in the second case.
	 */
	const uint64_t *counters;
	const uint8_t *bitmaps;
	const struct counts *counts;
	const struct counts *adjustments; /* sorted; a list may hold counts too */
	/* Indexes of definitions, without repeats; NULL for all. */
	const size_t *definitions;
	size_t definition_count;
};

/* Gives `sink` the items of the input's definitions. A damaged mapping is only a warning. */
int llvm_evaluation_run(const struct llvm_evaluation_input *input, struct coverage_sink *sink,
			struct error *error);

/* See evaluate_tally in struct toolchain_reporting. */
int llvm_evaluation_of_tally(const struct tally *base, struct coverage_sink *sink,
			     struct error *error);
