/* The functions in an ELF object that a JIT has made. */
#pragma once

#include <profkeep/jit.h>

/*
 * Sets *functions to an array to free(), sorted by address, with one name for each address. The
 * names point into `object`. -ENOEXEC if `object` is not a 64-bit little-endian ELF file, and
 * -EBADMSG if it is damaged.
 */
int jit_object_functions(const void *object, size_t size, struct profkeep_jit_function **functions,
			 size_t *count);
