/*
 * Whether a .gcda file was opened by libgcov, and for which object of which module.
 *
 * Its name cannot say. A program may have files of its own by that name, objects in different
 * folders share names, GCOV_PREFIX rewrites the rest of the path, and one object can be linked into
 * several modules. Nor can the code that opens it: one module's libgcov dumps the others' too.
 *
 * The header that is written names the object. The module is one that has not finished a dump; of
 * several, the one whose counters the merge changed, or else the one whose counts were written.
 * Only when nothing was written does it come down to whose state libgcov had on its stack.
 */
#pragma once

#include "source/kernel/capture.h"

struct dump_match {
	const struct capture *capture; /* in `begun`; NULL when it was not libgcov's */
	int part;
	bool is_certain; /* no other part fits as well, and more than its name shows that it does */
	bool has_twin;	 /* another part, with the very same counts, fits too */
};

/* `begun` is the snapshot at the opening, and `now` a later one while the file was open. */
struct dump_match dump_match_find(const struct capture_set *begun, const struct capture_set *now);
