/*
 * Gives the generated code in a recording its names, lines and unwind tables. Start here for this
 * folder.
 *
 * `perf inject` does this with an ELF file for every function in every jitdump. That takes minutes
 * and gigabytes for a large program, though few of the functions are ever sampled. It also reads no
 * perf maps, and cannot join what two sources know of one function. So the steps here are:
 *
 *   1. list the mappings, and the addresses in the samples                     (overview.h)
 *   2. gather the jitdumps and perf maps                                       (store/store.h)
 *   3. find the functions in them that cover such an address                   (functions.h)
 *   4. follow each process, to see which of those it had when it was sampled   (replay.h)
 *   5. keep the sampled real programs safe from a rebuild                      (sampled_programs.h)
 *   6. write the sampled functions to a few ELF files                          (images.h)
 *   7. write the recording again, with mappings of those files                 (rewrite.h)
 */
#pragma once

#include "jit/naming/rewrite.h"

struct naming_options {
	const char *input;
	struct store *store;
	bool adds_to_cache; /* perf's build-id cache */
	struct rewrite_options rewrite;
};

/* Sets `*stack_method` to that of the recording. A failure leaves no output and no images. */
int naming_run(const struct naming_options *options, enum stack_method *stack_method,
	       struct error *error);

/* Steps 3 and 4, and steps 6 and 7. They read and write no file outside the store. */
int naming_find_functions(struct overview *overview, const struct store *store,
			  struct functions *functions, struct error *error);
int naming_write(const struct overview *overview, struct functions *functions,
		 const char *directory, const struct rewrite_options *options, struct error *error);
