/* Functions' names as their authors wrote them, for C++ and for Rust. */
#pragma once

#include <stdbool.h>

/*
 * The plain form of a linker's name, without any file before it. A name that is not mangled stays
 * as it is. Returns a string to free(), or NULL when out of memory.
 */
char *demangle(const char *name, bool with_parameters);

/* The name after the "file:" or "file;" that LLVM puts before a static function's. */
const char *demangle_strip_file(const char *name);
/*
 * Whether `wanted` names the function `plain`. It may leave out the return type, leading scopes,
 * template arguments and parameters: "push", "Stack::push" and "Stack<int>::push(int)" all match.
 */
bool demangle_matches(const char *plain, const char *wanted);
