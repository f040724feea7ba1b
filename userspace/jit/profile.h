/* `profkeep perf`: records a command's tree, and leaves a file in which JIT code has names. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define PROFILE_STORE_SUFFIX ".jit"

struct profile_options {
	const char *output;
	uint64_t linger_s;
	char *const *perf_options; /* both end in NULL */
	char **command;
};

/* Returns the command's exit status, as a shell would give it, or a negative errno. */
int profile_run(const struct profile_options *options, struct error *error);
