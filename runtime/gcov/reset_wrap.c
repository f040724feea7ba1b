/* The program's calls of __gcov_reset(), and those of libgcov's exec functions. */
#include "gcov/module.h"

void __real___gcov_reset(void);

void __wrap___gcov_reset(void)
{
	profkeep_gcov_reset_modules();
	__real___gcov_reset();
}
