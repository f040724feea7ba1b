/*
 * What a dump or a reset does to the modules that share their counters.
 *
 * The wrappers that call these functions are in separate files, as __gcov_dump() and __gcov_reset()
 * are in libgcov. The linker then takes a wrapper only where it would have taken libgcov's
 * function, so a weak reference is NULL exactly when it would be without profkeep.
 */
#pragma once

/* Brings each module's note up to date. The counters need no writing, as the agent has them. */
void profkeep_gcov_dump_modules(void);
/* Moves each module that has dumped since its last reset to a new region. Drops no count. */
void profkeep_gcov_reset_modules(void);
