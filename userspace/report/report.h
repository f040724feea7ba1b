/* `profkeep report`, from output directories to the files that the user asked for. */
#pragma once

#include "report/coverage.h"
#include "report/subject.h"

struct report_options {
	struct source_rules sources;
	struct binary_rules binaries;
	struct word_list labels;
	struct word_list objects;
	/* Where to write each, or NULL. */
	const char *lcov;
	const char *html;
	const char *profdata;
	bool needs_coverage; /* false when a profile alone will do */
};

/* Leaves `coverage` empty when it is not needed and no module has any. */
int report_make(const struct report_options *options, const struct run_dirs *dirs,
		struct coverage *coverage, struct error *error);
