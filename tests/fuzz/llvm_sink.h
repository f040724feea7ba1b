/* Evaluates an LLVM tally in every way, into a sink that checks each item and keeps nothing. */
#pragma once

#include <assert.h>

#include "toolchain/line_functions.h"
#include "toolchain/reporting.h"

static inline int sink_open_file(struct coverage_sink *sink, const struct source_name *name,
				 void **file)
{
	/* Some files are wanted, and some are not. */
	*file = strlen(name->path) % 8 ? sink : NULL;
	return 0;
}

static inline int sink_add_item(struct coverage_sink *sink, void *file, enum coverage_kind kind,
				const struct coverage_item *item)
{
	assert(file == sink && sink->kinds & COVERAGE_BIT(kind));
	assert(kind != COVERAGE_FUNCTION || strlen(item->name));
	assert(kind != COVERAGE_CONDITION || item->count <= 1);
	assert(kind != COVERAGE_BRANCH || item->reached || !item->count);
	return 0;
}

static inline void sink_warn(struct coverage_sink *sink _unused_, const char *text)
{
	assert(strlen(text));
}

static inline int visit_source(void *context, const struct source_name *name)
{
	void *file;

	return sink_open_file(context, name, &file);
}

static inline struct coverage_sink checking_sink(void)
{
	return (struct coverage_sink){COVERAGE_ALL_BITS, sink_open_file, sink_add_item,
				      .warn = sink_warn};
}

static inline void evaluate_every_way(struct tally *tally, const struct counts *counts)
{
	const struct toolchain_reporting *reporting = tally->module->toolchain->reporting;
	struct coverage_sink sink = checking_sink();
	struct function_set functions = {0};
	struct error error;

	reporting->list_sources(tally->module, visit_source, &sink, &error);
	if (reporting->evaluate_tally(tally, &sink, &error) < 0)
		return;
	reporting->evaluate_label(tally->module, &(struct label_counts){counts, NULL}, &sink,
				  &error);
	if (functions_at_line(tally->module, &sink, 20, &functions) < 0)
		abort();
	reporting->evaluate_label(tally->module, &(struct label_counts){counts, &functions}, &sink,
				  &error);
	free(functions.items);
}
