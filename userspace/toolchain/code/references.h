/*
 * Who refers to an address, and what a function refers to. Both look through the linker's own
 * indirections: a slot of the global offset table, and a stub that jumps through such a slot.
 */
#pragma once

#include "toolchain/code/code.h"

/* Replaces `out` with all code and data that refers to `target`. An export is no reference. */
void references_to(struct code *code, uint64_t target, struct references *out);
/* As references_to(), for a function that the file imports by this name. */
void references_to_import(struct code *code, const char *name, struct references *out);
/* Replaces `out` with what a function refers to outside itself, by rising `from`. */
void references_from(struct code *code, struct function function, struct references *out);
/* As references_from(), but keeps only the calls of other functions, and the jumps to them. */
void references_calls(struct code *code, struct function function, struct references *out);

/* Whether the file has `name` as a string that it could pass to dlsym(). */
bool references_has_string(struct code *code, const char *name);
/* Whether the file has `name` as such a string, or imports it. */
bool references_name(struct code *code, const char *name);
/* The one function that all these references come from. Its `start` is 0 if there is none. */
struct function references_sole_source(const struct code *code, const struct references *list);
/* Whether any of the references comes from within this function. */
bool references_come_from(const struct references *list, struct function function);

/*
 * Searches the code for all of these targets at once, so that references_to() need not read it
 * again for each. Targets of 0 are skipped. Only the first call for a file has any effect.
 */
void references_prepare(struct code *code, const uint64_t *targets, size_t count);
