/*
 * How far the path to an open call has come in the text of a function from rustc, by debug
 * information. That can be beyond the call's own position, since arguments run before their
 * function.
 */
#pragma once

#include "toolchain/llvm/calls/tour.h"

/* The latest position that was reached, or unless *is_sure may have been. `is_exit` is from
 * loop_exits.h. */
uint64_t llvm_frontier_find(const struct llvm_tour *tour, const bool *is_exit, bool *is_sure);
