/* tests/programs/gcov/shapes.c, built by a real compiler in a scratch directory that is the cwd. */
#pragma once

#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/module.h"
#include "unit.h"

extern struct error error;

/* Set-up and tear-down of a group. */
int fixture_enter(void **state);
int fixture_leave(void **state);

/* Runs a shell command, in which $SOURCE is the program's source, and asserts that it succeeds. */
void fixture_shell(const char *command);
/* As toolchain_gcov.module_create(), by the file's name. */
int fixture_open(const char *path, struct module **module);
/* Builds ./shapes with this compiler and these flags, and returns its module. */
struct gcov_module *fixture_build(const char *compiler);

const struct gcov_function *fixture_function(struct gcov_module *module, const char *name);
/* Replaces the content of `out`. */
void fixture_read(const char *path, struct buffer *out);
