/* Finding the objects that clang's --coverage has instrumented, with or without symbols. */
#pragma once

#include "toolchain/gcov/module.h"

/*
 * As gcov_metadata_read(). Also sets *registrar to the function with which the objects'
 * constructors register them. -ENOTSUP when the file has such objects, and not all of them can be
 * read.
 */
int clang_objects_read(struct gcov_module *module, const struct elf_file *file, uint64_t *registrar,
		       struct error *error);
