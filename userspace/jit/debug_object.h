/* Reads the ELF object that a JIT gave to gdb into descriptions for the JIT library. */
#pragma once

#include <elfutils/libdw.h>
#include <profkeep/jit.h>

#include "base/buffer.h"

struct debug_object {
	struct profkeep_jit_function *functions; /* sorted by address; with no `code` */
	size_t count;
	/* What the functions point into, apart from the object's own bytes. */
	struct buffer relocated; /* a copy of those bytes, for libelf and libdw */
	Elf *elf;
	Dwarf *dwarf;
	struct profkeep_jit_line *lines;
	struct buffer frames;
};

/*
 * `bytes` must outlive `object`. Damaged debug information is left out.
 * Call debug_object_deinit() after a failure too.
 */
int debug_object_init(struct debug_object *object, const void *bytes, size_t size);
void debug_object_deinit(struct debug_object *object);
