/* What kind of C compiler a program is. Its name does not tell: `cc` can be any. */
#pragma once

#include <stdbool.h>

enum compiler_family {
	COMPILER_UNKNOWN,
	COMPILER_GCC,
	COMPILER_CLANG,
};

struct compiler {
	enum compiler_family family;
	unsigned major;
	bool is_native; /* by default it builds for the machine that profkeep's runtime is for */
};

/* Asks the compiler for its macros. The answer is kept under `state` until the file changes. */
struct compiler compiler_identify(const char *path, const char *state);

/* Whether a target triple is that of profkeep's runtime. */
bool compiler_is_native_target(const char *triple);

/*
 * Runs `program` with one option, and returns what it prints without the last newline, to free();
 * or NULL if it fails.
 */
char *compiler_ask(const char *program, const char *option);
