#include "toolchain/gcov/reporting.h"

#include "toolchain/gcov/gcov.h"

const struct toolchain_reporting gcov_reporting = {
	.coverage_flags = "--coverage, and keep the .gcno files",
	.tally_add_counts = gcov_tally_add_counts,
};
