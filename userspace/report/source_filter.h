/*
 * The way from a toolchain's items into the coverage. It names each source, leaves out those that
 * are not wanted, and at the end applies the markers of the others.
 */
#pragma once

#include "base/key_set.h"
#include "report/coverage.h"
#include "report/source_names.h"

struct source_filter {
	struct coverage_sink sink;
	struct source_names names;
	struct coverage *coverage;
	/* The file being evaluated, and the index of its toolchain in `toolchains`. */
	const char *binary;
	uint32_t toolchain;
	/* By the paths of the report: as the runs found the sources, and as they are now. */
	struct source_facts *stored;
	struct source_facts *present;
	struct key_set mcdc_results;
	size_t warnings;
};

/* `kinds` is as in struct coverage_sink. Call source_filter_deinit() after a failure too. */
int source_filter_init(struct source_filter *filter, const struct run_dirs *dirs,
		       const struct path_rules *rules, unsigned kinds, struct coverage *coverage,
		       struct error *error);
void source_filter_deinit(struct source_filter *filter);

/* Prepares the sink for the items of one module or object. */
void source_filter_begin(struct source_filter *filter, const char *binary,
			 const struct toolchain *toolchain);
/* Applies the markers, and finishes the coverage. 0 or -ENOMEM. */
int source_filter_finish(struct source_filter *filter);
