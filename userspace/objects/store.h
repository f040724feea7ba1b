/*
 * Code that was built and never ran, as an output directory keeps it.
 *
 * never-run.json lists the objects, and the folder never-run/ has their line tables, each in a file
 * that is named after its content. run.json does not refer to them, so --append leaves them alone,
 * and the sum of two directories is the union of their files. docs/output.md has the formats.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

/*
 * Stores the line tables of `paths` in the output directory of a finished run, less the code that
 * the run's modules have, and adds their sources to sources.json.
 *
 * A path is an object file, an archive, an rlib, a .gcno file, a program, a library, or a folder to
 * search. Paths may repeat. Those that are gone, are not instrumented or are a build system's trial
 * of the compiler are skipped. One that cannot be read is noted, and each report warns of it. What
 * an earlier call stored for a path is replaced.
 */
int object_store_add(const char *directory, const char *const *paths, size_t count,
		     struct error *error);

/* A copy of a file that is gone. */
struct object_copy {
	char *path, *original;
};

/* As object_store_add(), with the tables of each copy stored under its original's path. */
int object_store_add_copies(const char *directory, const struct object_copy *copies, size_t count,
			    struct error *error);
