/* Intercepts __gcov_reset(), whether the program calls it or libgcov's exec functions do. */
#include "gcov/module.h"

void __real___gcov_reset(void);

void __wrap___gcov_reset(void)
{
	profkeep_gcov_reset_modules();
	__real___gcov_reset();
}
