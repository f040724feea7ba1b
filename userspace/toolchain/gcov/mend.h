/* Making the arc counters of an image give a true report. flow.h says why they might not. */
#pragma once

#include "base/json.h"
#include "toolchain/gcov/notes.h"

/*
 * Mends a sound image in place, and appends the names of the functions changed to `names` unless
 * that is NULL. Returns how many, or a negative errno. It skips a function that the notes lack.
 */
int gcov_mend(struct buffer *image, const struct gcov_notes *notes, bool cut_short,
	      json_object *names, struct error *error);
