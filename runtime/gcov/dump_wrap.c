/* The program's calls of __gcov_dump(), and those of libgcov's exec functions. */
#include "gcov/module.h"

void __real___gcov_dump(void);

void __wrap___gcov_dump(void)
{
	profkeep_gcov_dump_modules();
	__real___gcov_dump();
}
