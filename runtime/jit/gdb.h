/* Telling gdb. An image is one entry in its list: some functions, or a JIT's own object. */
#pragma once

#include "function.h"

/*
 * gdb's work for an entry grows with the number of entries, so a batch shares images. When one of
 * its functions moves or goes, an image is built again, so they are not made larger than this.
 */
#define JIT_IMAGE_MAX_FUNCTIONS 128

/* These set `details->image`. */
int jit_gdb_add_functions(struct jit_function *const *functions, size_t count);
int jit_gdb_add_object(struct jit_function *owner, const void *object, size_t size);

/* Replaces a function's image with one that has its present address, or one without it. */
int jit_gdb_update(struct jit_function *function, bool keep);
/* Removes the image, if any, that has this function, whatever else is in it. */
void jit_gdb_drop(struct jit_function *function);
