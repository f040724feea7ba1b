/*
 * Whether the runtime may still make system calls. A seccomp filter can kill a process for any call
 * that the program itself would not have made, so under a filter that the agent does not share, the
 * runtime makes none.
 */
#pragma once

#include <stdbool.h>

/* Returns the number of filters in force, which sandbox_is_new() compares with from then on. */
unsigned profkeep_sandbox_start(void);
bool profkeep_sandbox_is_new(void);
/* The program has installed a filter: from now on, not even asking is safe. */
void profkeep_sandbox_entered(void);
