/* References in x86-64 and i386 code. See also machine.h. */
#pragma once

#include "toolchain/code/code.h"

/* The address of the global offset table, or 0. */
uint64_t x86_find_got(struct code *code);
