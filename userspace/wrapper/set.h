/*
 * A set of wrappers: a folder of links, each of which stands for one real tool.
 *
 *   STATE/wrappers/DIGEST-FLAGS-LLVM/program     -> the installation's lib/profkeep/wrapper
 *                                    bin/gcc     -> ../program
 *                                    real/gcc    -> /usr/bin/gcc
 *
 * CMake keeps a compiler's absolute path, and calls it later from any environment. So a set lies in
 * the user's state folder (cover/state.h), never changes, and holds all that a wrapper needs. Its
 * name has a digest of its links, and then its settings.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define WRAPPER_PROGRAM "profkeep/wrapper" /* from the folder with profkeep's libraries */

enum wrapper_flags {
	WRAPPER_KEEPS_OPTIMIZATION = 1,
	WRAPPER_NO_ATOMIC = 2,
	WRAPPER_CLANG_GCOV = 4,
};

struct wrapper_settings {
	unsigned flags;
	unsigned rust_llvm; /* the major version of rustc's LLVM; 0 if the project has no Rust */
};

/* What is needed to make a set. */
struct wrapper_maker {
	const char *state;
	const char *runtime; /* the folder with profkeep's libraries */
	struct wrapper_settings settings;
};

struct wrapped_tool {
	char *name;
	char *real; /* absolute; NULL for a wrapper that gets its tool as an argument */
};

/* Makes the set unless it exists. Sets *bin to the folder of its wrappers, to free(). */
int wrapper_set_make(const struct wrapper_maker *maker, const struct wrapped_tool *tools,
		     size_t count, char **bin, struct error *error);
/* Makes a set of one. Sets *path to the wrapper, to free(). */
int wrapper_make(const struct wrapper_maker *maker, const char *name, const char *real, char **path,
		 struct error *error);

/* One wrapper of a set. */
struct wrapper {
	char *name;
	char *real; /* NULL if it has none */
	char *state;
	struct wrapper_settings settings;
};

/* Reads the wrapper at `path`, or the one that `path` links to. -ENOENT if it is no wrapper. */
int wrapper_init(struct wrapper *wrapper, const char *path);
void wrapper_deinit(struct wrapper *wrapper);

/* Whether `path` leads to a wrapper. */
bool wrapper_is_at(const char *path);
/*
 * The tool that the command `word` means, seen through a wrapper if it leads to one. Returns an
 * absolute path to free(), or NULL.
 */
char *wrapper_find_real(const char *word);

/*
 * `path` without the folders of any set, to free(); or NULL. `settings`, if not NULL, gets those of
 * the first such folder, and is otherwise untouched.
 */
char *wrapper_remove_from_path(const char *path, struct wrapper_settings *settings);
