/* Drives llvm-profdata, llvm-cov and gcov over the subjects of a report. */
#pragma once

#include "base/temp_dir.h"
#include "report/coverage.h"
#include "report/subject.h"

struct measurement {
	const struct run_dirs *dirs;
	const struct subjects *subjects;
	const struct temp_dir *scratch;
	struct tools *tools;
	bool by_label; /* take each subject's `counts`, and not its files */
};

/* Adds the coverage of every subject that has a mapping to its source. */
int measure_coverage(const struct measurement *measurement, struct coverage *coverage,
		     struct error *error);

/*
 * Writes a loaded subject's total into a new folder of the scratch directory, as its toolchain
 * would into an output directory. Sets *folder to the path, to free(), and fills in `entry`.
 */
int measure_write_total(const struct measurement *measurement, struct subject *subject,
			char **folder, json_object *entry, struct error *error);
