/* The name of the function at an address, by a file's symbol tables. */
#pragma once

#include "toolchain/elf_file.h"

/* Returns a string to free(); NULL when no symbol holds the address, or on any failure. */
char *symbol_name_find(const struct elf_file *file, uint64_t address);
