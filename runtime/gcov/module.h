/*
 * What a dump or a reset does to the modules that share their counters.
 *
 * The wrappers that call these have a file each, as the functions have in libgcov. The linker then
 * takes one only where it would have taken libgcov's, and a weak reference finds what it always
 * did.
 */
#pragma once

void profkeep_gcov_dump_modules(void);
void profkeep_gcov_reset_modules(void);
