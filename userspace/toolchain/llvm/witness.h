/* A counter that shows whether a program that can reset its counters has done so. */
#pragma once

#include "toolchain/code/code.h"
#include "toolchain/llvm/module.h"

/*
 * Returns the address of such a counter, for `run_once_counter` of struct stock_facts, or 0 when
 * none can be proved. `resets` lists every reference to the reset function.
 */
uint64_t llvm_witness_find(struct code *code, const struct llvm_module *module,
			   const struct references *resets);
/* The only counter that llvm_witness_find() can return: the first of main(), or 0. */
uint64_t llvm_witness_candidate(const struct llvm_module *module);
