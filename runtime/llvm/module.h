/* What module.c offers to stock_wrap.c, which wraps the functions of LLVM's own runtime. */
#pragma once

#include <stdbool.h>

/*
 * Whether LLVM's own runtime should write the module's profile. False while the agent has the
 * counters, and in a module that is not instrumented. The first call tries to share the counters.
 */
bool profkeep_llvm_stock_is_in_charge(void);

/* Leaves the counts with the agent, and goes on from zero if profkeep_region_renew() can. */
void profkeep_llvm_reset(void);
