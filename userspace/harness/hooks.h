/*
 * Making test harnesses tell each test its name.
 *
 * CTest, Meson and Automake put no name in a test's environment. Working one out from a process's
 * command line is unsound: two tests can share a command, a script that calls exec loses its own,
 * and a short process is gone before anyone can look. So each harness gets a hook, by which it sets
 * PROTOCOL_TEST_VARIABLE itself. All that the test starts inherits the name, and it reaches the
 * agent as any other label does.
 *
 * The hooks are the files of hooks/, and are installed in one folder.
 *
 *	harness		hook			reached through
 *	Automake	gnu.make		MAKEFILES
 *	Meson		python/			PYTHONPATH
 *	CTest		ctest.cmake		its generated files; see ctest.h
 *
 * Cargo and nextest need no hook; see cargo.h.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Holds the folder of the hooks, for as long as tests are to be named. */
#define HOOKS_VARIABLE "PROFKEEP_HOOKS"

/* Finds the folder of the hooks that came with this command. `*folder` is to free(). */
int hooks_find(char **folder, struct error *error);

/*
 * Appends what this process's environment needs for the hooks to act, as NUL-terminated
 * "NAME=value" strings. What the variables hold already is kept.
 */
void hooks_list_variables(const char *folder, struct buffer *out);
