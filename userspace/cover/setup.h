/*
 * Putting the wrappers in a build's way. Start here for this folder.
 *
 * `profkeep env` prints the set-up, and `profkeep cover` runs a command under it. Afterwards
 * `cover` surveys the project's files (survey.h), chooses those whose code belongs in the report
 * even if it never ran (selection.h), and looks for code that the wrappers have missed (gaps.h).
 * The wrappers themselves are in wrapper/.
 */
#pragma once

#include "base/subprocess.h"
#include "wrapper/set.h"

struct setup {
	struct wrapper_maker maker;
	char *state, *runtime;
	char *bin;		 /* the folder that goes first on PATH */
	struct buffer variables; /* "NAME=value" strings, each with its NUL; PATH is among them */
	struct subprocess command;
};

/*
 * Makes the wrappers for the tools that the environment names, and lists the variables that lead a
 * build to them. The environment may have an earlier set-up, which is replaced. `project` is the
 * folder of the sources. Call setup_deinit() after a failure too.
 */
int setup_init(struct setup *setup, unsigned wrapper_flags, const char *project,
	       struct error *error);
void setup_deinit(struct setup *setup);

/* A failure shows in `setup->variables`. */
void setup_add_variable(struct setup *setup, const char *name, const char *value);

/*
 * Copies `command` to `setup->command`, with wrappers for the compilers that it names by their
 * paths: as the program, or in an argument such as CC=/opt/bin/gcc.
 */
int setup_wrap_command(struct setup *setup, char *const *command, struct error *error);

/* The `wrapper_flags` of the set-up that the environment has; 0 without one. */
unsigned setup_present_flags(void);

/* Sets *runtime to the folder with the wrapper and the libraries, to free(). */
int setup_find_runtime(char **runtime, struct error *error);
