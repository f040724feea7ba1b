/* Functions' names as their authors wrote them, for C++ and for Rust. */
#pragma once

#include <stdbool.h>

/*
 * Turns a linker's name into the name in the source, and drops any "file:" in front of it. A name
 * that is not mangled stays as it is. Returns a string to free(), or NULL when out of memory.
 */
char *demangle(const char *name, bool with_parameters);

/* Skips the "file:" or "file;" that LLVM puts before the name of a static function. */
const char *demangle_strip_file(const char *name);
/*
 * Whether the user's text `wanted` names the function whose demangled name is `plain`. `wanted` may
 * leave out the return type, leading scopes, template arguments and parameters: "push",
 * "Stack::push" and "Stack<int>::push(int)" all match.
 */
bool demangle_matches(const char *plain, const char *wanted);
