/* What a GCC module's file says about its libgcov. See toolchain/stock_facts.h. */
#pragma once

#include "toolchain/code/code.h"
#include "toolchain/gcov/module.h"

/*
 * Fills in `base.stock`. Cannot fail: if the code is not understood, the module is taken to have
 * hidden wrappers, and to be able to reset.
 */
void gcov_stock_read(struct gcov_module *module, const struct elf_file *file);
/* As resets_others() in struct toolchain. */
bool gcov_stock_resets_others(const struct elf_file *file);

/*
 * Whether the file registers fork handlers that may count. Not every handler does: those of
 * profkeep's runtime, or of an allocator that is not instrumented, count nothing. `fork` is the
 * address of fork() if the file has that function, and otherwise 0.
 */
bool gcov_stock_has_counting_fork_handlers(struct code *code, const struct gcov_module *module,
					   uint64_t fork);
bool gcov_stock_has_counting_allocator(struct code *code, const struct gcov_module *module);
