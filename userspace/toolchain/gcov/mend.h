/* Making the arc counters of an image give a true report. flow.h says why they might not. */
#pragma once

#include "base/json.h"
#include "toolchain/gcov/notes.h"

/*
 * Mends a sound image in place, and appends the names of the functions changed to `names` unless
 * that is NULL. Returns how many were changed, or a negative errno. Functions that the notes lack
 * are skipped.
 */
int gcov_mend(struct buffer *image, const struct gcov_notes *notes, bool cut_short,
	      json_object *names, struct error *error);
