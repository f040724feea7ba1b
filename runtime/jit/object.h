/* The functions in an ELF object that a JIT has made. */
#pragma once

#include <profkeep/jit.h>

/*
 * Gives an array to free(), sorted by address, with one name for each address. The names point into
 * `object`. -ENOEXEC if it is no 64-bit little-endian ELF file, -EBADMSG if it is a damaged one.
 */
int jit_object_functions(const void *object, size_t size, struct profkeep_jit_function **functions,
			 size_t *count);
