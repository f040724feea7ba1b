/* Intercepts __gcov_dump(), whether the program calls it or libgcov's exec functions do. */
#include "gcov/module.h"

void __real___gcov_dump(void);

void __wrap___gcov_dump(void)
{
	profkeep_gcov_dump_modules();
	__real___gcov_dump();
}
