/* What `profkeep perf` says at its end: how many samples of generated code came out well. */
#pragma once

#include "jit/files/perf_sample.h"
#include "jit/naming/tally.h"

/* Start it zeroed. */
struct jit_summary {
	enum stack_method stack_method;
	struct sample_counts total;
};

/* A handler for struct rewrite_options, whose context is the summary. */
int jit_summary_add(void *context, const struct process_tally *tally);
void jit_summary_print(const struct jit_summary *summary);
