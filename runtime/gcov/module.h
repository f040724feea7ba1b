/*
 * What a dump or a reset does to the modules that share their counters.
 *
 * The wrappers that call these functions have a file each, as __gcov_dump() and __gcov_reset() have
 * in libgcov. The linker then takes a wrapper only where it would have taken libgcov's function, so
 * a weak reference finds the same as without profkeep.
 */
#pragma once

void profkeep_gcov_dump_modules(void);
void profkeep_gcov_reset_modules(void);
