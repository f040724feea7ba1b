/* Whether a file registers code to run in a forked child, with pthread_atfork(). */
#pragma once

#include "toolchain/code/code.h"

/*
 * True also when the file does not show that it does not. `fork` is the address of fork() when the
 * file has its own C library and calls that function, and otherwise 0.
 */
bool fork_handlers_exist(struct code *code, uint64_t fork);
