/* Functions' names as their authors wrote them. c++filt does the work, for C++ and for Rust. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/hash.h"

/* A set of names. Start it zeroed. */
struct demangler {
	bool omits_parameters;
	struct demangled *names;
};

void demangler_deinit(struct demangler *demangler);
/* Asks for a name to be demangled by the next run. 0 or -ENOMEM. */
int demangler_add(struct demangler *demangler, const char *name);
/* Without c++filt, the names stay as they are. */
int demangler_run(struct demangler *demangler, struct error *error);
/* The plain form of a name that was added, without its file; of any other, the name less its file.
 */
const char *demangler_get(const struct demangler *demangler, const char *name);

/* The name after the "file:" or "file;" that LLVM puts before a static function's. */
const char *demangle_strip_file(const char *name);
/*
 * Whether `wanted` names the function `plain`. It may leave out the return type, leading scopes,
 * template arguments and parameters: "push", "Stack::push" and "Stack<int>::push(int)" all match.
 */
bool demangle_matches(const char *plain, const char *wanted);
