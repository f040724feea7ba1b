/*
 * Turns an ELF object that a JIT registered with gdb into descriptions of its functions, with their
 * lines and unwind tables, in the form that the JIT library takes.
 */
#pragma once

#include <elfutils/libdw.h>
#include <profkeep/jit.h>

#include "base/buffer.h"

struct debug_object {
	struct profkeep_jit_function *functions; /* sorted by address; with no `code` */
	size_t count;
	/* The remaining fields own what `functions` points to, apart from the caller's bytes. */
	struct buffer relocated; /* a copy of the object, for libelf and libdw */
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
