/* The files that other tools read: lcov, Cobertura, Sonar's XML and Markdown. */
#pragma once

#include "report/changes.h"
#include "report/report.h"
#include "report/thresholds.h"

/* What each of those is printed from. */
struct export_input {
	const struct report_options *options;
	const struct run_dirs *dirs;
	const struct coverage *coverage; /* finished */
	const struct changes *changes;
	const struct verdict *verdict;
};

/* Writes each of the files that the options ask for. */
int export_write_all(const struct export_input *input, struct error *error);

/* A source's path from the project's root; or all of `path`, for a source outside the root. */
const char *export_path(const struct export_input *input, const char *path);
