/* What a module's file says about clang's runtime. See toolchain/stock_facts.h. */
#pragma once

#include "toolchain/gcov/module.h"

/* As gcov_stock_read(). `registrar` is from clang_objects_read(). */
void clang_stock_read(struct gcov_module *module, const struct elf_file *file, uint64_t registrar);
