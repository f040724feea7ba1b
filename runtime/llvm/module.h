/* What the wrappers of the stock runtime's functions need of the module. */
#pragma once

#include <stdbool.h>

/* False while the agent has the counters, and in a module that is not instrumented. */
bool profkeep_llvm_stock_is_in_charge(void);

/* Leaves the counts with the agent, and goes on from zero. */
void profkeep_llvm_reset(void);
