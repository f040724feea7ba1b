/*
 * Whether a .gcda file was opened by libgcov, and for which object of which module.
 *
 * The file's name cannot say. A program may have files of its own by that name, objects in
 * different folders share names, GCOV_PREFIX rewrites the rest of the path, and one object can be
 * linked into several modules. Nor can the code that opens the file, since one module's libgcov
 * dumps the other modules too.
 *
 * The header that libgcov writes identifies the object. Only modules that have not finished a dump
 * are considered. If several parts fit, the first of these signs that tells them apart decides:
 *
 *   1. the part's counters changed while the file was open
 *   2. the part's counts are the ones that were written
 *   3. the stack had libgcov's state of the module, or the module's own function that dumps at exit
 *   4. more of the end of the part's path agrees with the path that was opened
 *
 * When nothing was written there is no header, and a module is considered only if it has sign 3.
 */
#pragma once

#include "source/kernel/capture.h"

struct dump_match {
	const struct capture *capture; /* in `begun`; NULL when libgcov did not open the file */
	int part;
	/*
	 * No other part, except a twin, fits as well; and a header or the whole path confirms this
	 * part, not just its base name.
	 */
	bool is_certain;
	bool has_twin; /* another part, with the very same counts, fits too */
};

/* `begun` is the snapshot at the opening, and `now` a later one while the file was open. */
struct dump_match dump_match_find(const struct capture_set *begun, const struct capture_set *now);
/* Whether the stack has sign 3 of a module whose flags have a known address. */
bool dump_match_stack(const struct capture *capture, const struct stack *stack);
/*
 * For a file without a match: a module whose libgcov may all the same have added the file into its
 * counters, or NULL. Nothing was written, the module called getpid() just before the opening, and a
 * part with the file's name has changed since.
 */
const struct capture *dump_match_suspect(const struct capture_set *begun,
					 const struct capture_set *now);
