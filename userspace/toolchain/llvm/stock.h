/* What an LLVM module's file says about its stock runtime. See toolchain/stock_facts.h. */
#pragma once

#include "toolchain/llvm/module.h"

/* Fills in `base.stock` and `built_in_path`. Code that cannot be understood is assumed to reset. */
void llvm_stock_read(struct llvm_module *module, const struct elf_file *file);
/* See struct toolchain. */
void llvm_stock_read_deferred(struct module *module, const struct elf_file *file,
			      struct stock_facts *facts);
