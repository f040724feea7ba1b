/* Reading the gcov_info structure of each object out of an ELF file. */
#pragma once

#include "toolchain/gcov/module.h"

/*
 * Fills in the format, objects, functions and arrays of an empty module, the arrays in the order of
 * their functions. It stays without objects when the file has none.
 */
int gcov_metadata_read(struct gcov_module *module, const struct elf_file *file,
		       struct error *error);
