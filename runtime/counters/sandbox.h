/*
 * Whether the runtime may still make system calls. A seccomp filter can kill a process for any call
 * that the program itself would not have made, so under a filter that the agent does not share, the
 * runtime makes none.
 */
#pragma once

#include <stdbool.h>

#define SANDBOX_ENTERED (-1U)

/* When a module starts: the number of filters in force, or SANDBOX_ENTERED. Calls libc. */
unsigned profkeep_sandbox_start(void);
/* Whether there is a filter that the agent does not have. Needs a hub. */
bool profkeep_sandbox_is_new(void);
/* The program has installed a filter: from now on, not even asking is safe. */
void profkeep_sandbox_entered(void);
