/* What a GCC module's file says about its libgcov. See toolchain/stock_facts.h. */
#pragma once

#include "toolchain/gcov/module.h"

/*
 * Fills in `base.stock`. Cannot fail: if the code is not understood, the module is taken to have
 * hidden wrappers, and to be able to reset.
 */
void gcov_stock_read(struct gcov_module *module, const struct elf_file *file);
/* As resets_others() in struct toolchain. */
bool gcov_stock_resets_others(const struct elf_file *file);
