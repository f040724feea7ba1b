/*
 * Writes the finished recording: the records oldest first, with mappings of the images among them.
 *
 * In perf, any later mapping hides a function, even that of an mprotect() on the function's own
 * page. So a function is not mapped at the time when it was compiled. It is mapped just before a
 * sample that needs it, and again whenever something has hidden it since.
 */
#pragma once

#include "jit/naming/functions.h"
#include "jit/naming/tally.h"

struct rewrite_options {
	const char *output;
	/* Is told of each program that a process ran, if it has samples or generated code. Returns
	 * 0 or -ENOMEM. */
	int (*handle_tally)(void *context, const struct process_tally *tally);
	void *context;
	bool has_other_mounts; /* as in struct store */
};

/* Every function that a sample needs must have its image. */
int rewrite_recording(const struct overview *overview, struct functions *functions,
		      const struct image *images, const struct rewrite_options *options,
		      struct error *error);
