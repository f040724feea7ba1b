/* The instrumentation of clang and rustc: source-based coverage, front-end PGO and IR PGO. */
#pragma once

#include "toolchain/toolchain.h"

extern const struct toolchain toolchain_llvm;
