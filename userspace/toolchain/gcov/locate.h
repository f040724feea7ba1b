/* Finding where a sample's .gcda files are. This looks at the file system, but writes nothing. */
#pragma once

#include "toolchain/gcov/place.h"

/*
 * Sets `place`, which holds the place of the module's previous sample or is all zeros.
 *
 * Returns 1 when libgcov wrote under a root or a mount that the program did not start with, so that
 * the file in the usual place still lacks the counts. Otherwise 0, or -ENOMEM.
 */
int gcov_locate_sample(struct gcov_place *place, struct gcov_module *module,
		       const struct sample *sample);
