/* The profile's path that -fprofile-generate=DIR or -fprofile-instr-generate=FILE builds in. */
#pragma once

#include "toolchain/code/code.h"

/* Returns the path, to free(). NULL when the file has no path, or only the compiler's default. */
char *llvm_built_in_path(struct code *code);
