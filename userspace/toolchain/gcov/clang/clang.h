/*
 * clang's --coverage, as a toolchain.
 *
 * It writes dialects of GCC's .gcda and .gcno files, so the tally, the ledger and the reports are
 * those of the folder above, and so is the module's entry in run.json. This folder has what
 * differs: how a binary describes its counters, and how the stock runtime, compiler-rt, behaves.
 */
#pragma once

#include "toolchain/toolchain.h"

extern const struct toolchain toolchain_clang_gcov;
