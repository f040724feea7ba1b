/* Reading the gcov_info structure of each object out of an ELF file. */
#pragma once

#include "toolchain/gcov/module.h"

/*
 * Fills in the format, objects, functions and arrays of an empty module. The arrays are left in the
 * order of their functions. If the file has no gcov_info, the module stays without objects.
 */
int gcov_metadata_read(struct gcov_module *module, const struct elf_file *file,
		       struct error *error);
