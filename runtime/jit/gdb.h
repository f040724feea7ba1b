/*
 * gdb's list of generated code. Each entry is an image: an ELF file in memory, which is either
 * built for some functions (image.h) or is a JIT's own object.
 */
#pragma once

#include "function.h"

/*
 * gdb's work for each entry grows with the number of entries, so the functions of a batch share
 * images. But an image is rebuilt whenever any of its functions moves or is unregistered, so this
 * limit keeps images small.
 */
#define JIT_IMAGE_MAX_FUNCTIONS 128

/* These two add images to gdb's list, and set `details->image` in each function or in `owner`. */
int jit_gdb_add_functions(struct jit_function *const *functions, size_t count);
int jit_gdb_add_object(struct jit_function *owner, const void *object, size_t size);

/*
 * Rebuilds the image that holds `function`. With `keep`, the new image has the function at its
 * present address. Otherwise the function is left out. Does nothing if the function has no image.
 */
int jit_gdb_update(struct jit_function *function, bool keep);
/* Removes the function's image, if it has one. gdb then forgets every function in that image. */
void jit_gdb_drop(struct jit_function *function);
