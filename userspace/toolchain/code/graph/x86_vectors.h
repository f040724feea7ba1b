/* The SSE and AVX instructions with which compilers raise several counters at once. */
#pragma once

#include "toolchain/code/graph/x86_operands.h"

/* False, with nothing emitted, for any other instruction. */
bool x86_translate_vector(struct x86_translation *at);
