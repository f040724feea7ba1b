/*
 * The program that stands in for a compiler under `profkeep cover` and `profkeep env`. Start here
 * for this folder; docs/cover.md has the user's view.
 *
 * A build finds it as `gcc`, `clang++`, `ccache`, `rustc` and so on, in a folder of links that is
 * first on PATH (set.h). It reads the command line, adds what coverage needs, notes what is about
 * to be built (build_log.h), and execs the real tool. It runs for every compile, so it is a small
 * program of its own. Under `cover` it stays until the tool has ended (keep.h).
 *
 * Whatever it does not understand goes to the real tool unchanged, and it prints nothing, since a
 * configure script takes any message for a failure. `profkeep cover` looks at the files afterwards,
 * and tells the user what was missed.
 */
#pragma once

#include "base/subprocess.h"
#include "wrapper/keep.h"
#include "wrapper/set.h"

/* One call of a wrapper. */
struct call {
	struct wrapper self;
	const char *runtime; /* the folder with profkeep's libraries */
	char **arguments;    /* without the program; ends with NULL */
	/* What will be exec'd. The functions below append the real tool and its arguments. */
	struct subprocess line;
	struct keep_plan keep;
	char *macro_list; /* the .d file of the procedural macro that is being built; or NULL */
};

/* For a C or C++ compiler. */
void cc_rewrite(struct call *call, const char *compiler);
/* For rustc. With `is_for_cargo`, Cargo is building a member of its workspace. */
void rustc_rewrite(struct call *call, const char *compiler, bool is_for_cargo);
/* For when rustc has succeeded. */
void rustc_finish(const struct call *call);
/* For rustdoc, which compiles and runs the doctests. */
void rustdoc_rewrite(struct call *call, const char *rustdoc);

/* Appends `words`, which ends with NULL, to `line`. */
static inline void line_add_all(struct subprocess *line, char *const *words)
{
	for (; *words; words++)
		subprocess_add(line, "%s", *words);
}
