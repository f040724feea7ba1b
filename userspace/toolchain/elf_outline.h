/*
 * Sections for an ELF file that has no section headers, from what the loader itself needs: the
 * program headers and the dynamic section.
 *
 * Each loaded segment becomes a ".data", and an executable one a ".text" too, since it may hold
 * constants as well as code. The dynamic symbols, the relocations, .eh_frame and the note of
 * profkeep's runtime get their usual names. No other section can be told from its neighbours.
 */
#pragma once

#include "toolchain/elf_file.h"

/* Fills in `sections`. A table that cannot be found is left out. 0 or -ENOMEM. */
int elf_outline_read(struct elf_file *file, struct error *error);
