/*
 * A counter's home is the region at whose start it is raised. The mapping does not name it. It is
 * the first region that has the counter's count, unless that is only the increment of a `for`.
 */
#pragma once

#include "toolchain/llvm/calls/stand.h"

/* Sets the homes in stand->counters. Code makes a better home than a branch or a gap. */
void llvm_homes_find(struct llvm_stand *stand);
