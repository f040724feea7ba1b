/* How compiler-rt's profile writer behaves, and where profkeep sends its files. */
#pragma once

#include "toolchain/toolchain.h"

#define LLVM_PROFILE_VARIABLE "LLVM_PROFILE_FILE"
/*
 * Names in the output directory: the folder where stock runtimes write during a run, and a pattern
 * for the names that their files get afterwards.
 */
#define LLVM_STOCK_FOLDER "stock"
#define LLVM_STOCK_FILES_PATTERN "stock-[0-9]*-[0-9]*.profraw"

extern const struct stock_runtime llvm_stock_runtime;
extern const struct cause cause_continuous_mode;
