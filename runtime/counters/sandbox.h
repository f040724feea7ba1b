/*
 * Whether the runtime may still make system calls. A seccomp filter can kill a process for any call
 * that the program itself would not have made, so under a filter that the agent does not share, the
 * runtime makes none.
 */
#pragma once

#include <stdbool.h>

#define SANDBOX_ENTERED (-1U)

/*
 * Call this when a module starts. Returns the number of seccomp filters in force, or
 * SANDBOX_ENTERED if the program is known to have installed a filter itself. Calls libc.
 */
unsigned profkeep_sandbox_start(void);
/* Whether there is a filter that the agent does not have. Needs a hub. */
bool profkeep_sandbox_is_new(void);
/*
 * Records that the program has installed a filter. From then on, even a system call that asks about
 * filters is unsafe.
 */
void profkeep_sandbox_entered(void);
