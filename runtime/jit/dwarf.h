/*
 * DWARF 4 for generated functions: a unit and a line table for each function that has lines.
 *
 * Every line must name its file, and consecutive lines of one file should share its pointer.
 */
#pragma once

#include <profkeep/jit.h>

#include "bytes.h"

/* Writes all of .debug_abbrev. */
void jit_dwarf_put_abbrevs(struct jit_writer *out);
/* Writes the function's part of .debug_line. */
void jit_dwarf_put_lines(struct jit_writer *out, const struct profkeep_jit_function *function);
/* Writes its part of .debug_info. `lines_offset` is where its part of .debug_line begins. */
void jit_dwarf_put_unit(struct jit_writer *out, const struct profkeep_jit_function *function,
			size_t lines_offset);
