/*
 * `profkeep report`, from output directories to the files that the user asked for.
 *
 * module_set.h lists the modules of the runs. measure.h has each module's toolchain turn counters
 * into lines, functions and branches, and coverage.h adds those up under the file names that
 * source_names.h gives. The rest of this folder prints the sum. Nothing here knows a compiler.
 */
#pragma once

#include "report/changes.h"
#include "report/path_rules.h"
#include "report/run_dir.h"

struct report_options {
	const char *root; /* real and absolute; see project_root.h */
	struct path_options paths;
	struct word_list binary_folders;
	struct word_list labels;
	struct word_list objects;
	const char *diff; /* a revision or a file; or NULL */
	const char *base; /* an output directory; or NULL */
	bool ignore_missing;
	bool lcov_is_relative; /* its paths start at the root */
	bool json;	       /* the caller will print the summary as JSON */
	bool needs_coverage;   /* false when --profdata is the only output needed */
	/* The path of each output, or NULL when that output is not wanted. */
	const char *lcov;
	const char *cobertura;
	const char *sonar;
	const char *markdown;
	const char *html;
	const char *profdata;
};

/*
 * For a report that follows a run into `directory`: fails now if --diff or --base would fail then.
 */
int report_check(const struct report_options *options, const char *directory, struct error *error);

/*
 * Writes the HTML and the profile, and fills in `coverage` and `changes` for the summary and for
 * export/export.h. Without `needs_coverage`, it is no error if coverage cannot be had: `coverage`
 * is then left empty.
 */
int report_make(const struct report_options *options, const struct run_dirs *dirs,
		struct coverage *coverage, struct changes *changes, struct error *error);
