/* Finding out whether the kernel preempts its own code. */
#pragma once

#include <stdbool.h>

/*
 * False only when the kernel is known not to. `version` is from uname(). Most kernels make the
 * choice at boot, and say it in their log; once that line is gone, only the boot option is left.
 */
bool preemption_is_possible(const char *version);
