/* Whether a name that the user gave is that of a function in a module. */
#pragma once

/*
 * Returns the last identifier in a function's name, to free(): "push" for "Stack::push(int)". A
 * mangled name contains that identifier too, so it serves as a quick filter. For an operator the
 * result is "", which filters nothing out.
 */
char *function_names_identifier(const char *wanted);
/* 1 if `wanted` stands for the linker's `name`, which may be NULL; 0 if not; or -ENOMEM. */
int function_names_match(const char *name, const char *wanted, const char *identifier);
