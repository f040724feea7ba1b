/* Takes out of the coverage what a source's markers exclude; see toolchain/markers.h. */
#pragma once

#include "report/coverage.h"
#include "toolchain/markers.h"

/*
 * Call this once a file has all its items, and before coverage_finish(). The lines that go are
 * moved to file->excluded. A marker that cannot be followed, such as a START with no STOP, excludes
 * nothing, and `sink` is warned of it. 0 or -ENOMEM.
 */
int exclusions_apply(struct coverage_file *file, const struct markers *markers,
		     struct coverage_sink *sink);
