/*
 * gdb's list of generated code. Each entry is an image: an ELF file in memory, which is either
 * built for some functions (image.h) or is a JIT's own object.
 */
#pragma once

#include "function.h"

/*
 * gdb's work for each entry grows with the number of entries, so the functions of a batch share
 * images. But an image is built again whenever one of its functions moves or goes, hence a limit.
 */
#define JIT_IMAGE_MAX_FUNCTIONS 128

/* These set `details->image`. */
int jit_gdb_add_functions(struct jit_function *const *functions, size_t count);
int jit_gdb_add_object(struct jit_function *owner, const void *object, size_t size);

/* Builds a function's image again: with the function's present address if `keep`, or without it. */
int jit_gdb_update(struct jit_function *function, bool keep);
/* Removes the function's image, if it has one, together with the other functions in that image. */
void jit_gdb_drop(struct jit_function *function);
