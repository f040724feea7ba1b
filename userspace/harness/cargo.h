/*
 * The names of the tests of `cargo test` and nextest.
 *
 * Both could be given a runner, but that would displace the user's own. They need none. nextest
 * puts a test's name in its environment. `cargo test` runs a program for each target, and the
 * program's path leads to Cargo's record of which target it is.
 *
 * What a test program starts has no such path. With BPF it gets its parent's label. Without, the
 * agent may never see a short-lived parent, so the runtime passes the test program's command down
 * in PROTOCOL_CARGO_VARIABLE.
 */
#pragma once

#include <stddef.h>

/* The variables that the functions below read. Ends with NULL. */
extern const char *const cargo_variables[];

/*
 * These return a test's name, to free(), or NULL. `variables` and `command` are NUL-terminated
 * strings, end to end.
 *
 * For `cargo test` the name is the options that select the target, as in "-p app --test cli". For
 * nextest it is the binary's id and the test's name, as in "app::cli parses_flags".
 */
char *cargo_test_of_variables(const char *variables, size_t size);
/* For a test program itself, when no runtime has set the variable. */
char *cargo_test_of_command(const char *command, size_t command_size, const char *variables,
			    size_t size);
