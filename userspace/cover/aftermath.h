/* What `cover` does between its command and its report. */
#pragma once

#include "cover/gaps.h"

struct aftermath {
	bool is_empty; /* no instrumented code ran, and none was built */
	struct gap gap;
};

struct aftermath_options {
	const char *directory; /* the output of the run */
	const struct workplace *place;
	const struct path_options *paths;
	uint64_t start_ns; /* of the command, by build_log_now_ns() */
	bool has_command_failed;
	bool allows_gap; /* otherwise a gap makes the run incomplete */
};

/*
 * Stores the code that was built and never ran in the output directory, and looks for a gap.
 * Returns -ESTALE if the directory does not hold a run that finished after `start_ns`.
 */
int aftermath_settle(struct aftermath *aftermath, const struct aftermath_options *options,
		     struct error *error);
