/* Where a file calls pthread_atfork(), and so has code run in a child before fork() returns. */
#pragma once

#include "toolchain/code/code.h"

/*
 * Replaces `out` with the calls of pthread_atfork(). Returns false when there may be calls that it
 * cannot find. `fork` is the address of the C library's fork() in a static program, and otherwise
 * 0.
 */
bool fork_handlers_find(struct code *code, uint64_t fork, struct references *out);
