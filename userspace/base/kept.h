/*
 * Line tables that are kept while `profkeep cover` runs its command, since the command may delete
 * what it builds: `make test clean` does, and so does a script with a temporary folder.
 *
 * The wrappers put them in a folder of the output directory (wrapper/keep.h). The agent and `cover`
 * take those whose originals are gone, and `cover` then removes the folder. The names have no
 * suffix, so that a build's `find -name '*.gcno' -delete` spares them.
 *
 * Each function returns a name relative to the output directory, to free(); or NULL.
 */
#pragma once

#include <stdint.h>

#define KEPT_FOLDER "built.partial"

enum kept_form {
	KEPT_NOTES, /* a .gcno file */
	KEPT_CODE,  /* the built file itself, with LLVM's tables */
};

/* For the tables of `source` in the built `file`. Both are real paths. */
char *kept_name(enum kept_form form, const char *file, const char *source);

/*
 * A second name for notes, by what a running program knows of them. `path` is that of the .gcno or
 * of the .gcda file.
 */
char *kept_name_by_stamp(const char *path, uint32_t stamp);
