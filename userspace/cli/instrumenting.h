/* The options that `profkeep cover` and `profkeep env` share: how the wrappers compile. */
#pragma once

#include <getopt.h>

#include "wrapper/set.h"

/* For these options, getopt_long() returns this plus one of the `wrapper_flags`. */
#define INSTRUMENTING_FIRST_OPTION 2048
#define INSTRUMENTING_END_OPTION (INSTRUMENTING_FIRST_OPTION + 256)

/* clang-format off */
#define INSTRUMENTING_LONG_OPTIONS \
	{"keep-optimization", no_argument, NULL, \
	 INSTRUMENTING_FIRST_OPTION + WRAPPER_KEEPS_OPTIMIZATION}, \
	{"no-atomic", no_argument, NULL, INSTRUMENTING_FIRST_OPTION + WRAPPER_NO_ATOMIC}, \
	{"clang-gcov", no_argument, NULL, INSTRUMENTING_FIRST_OPTION + WRAPPER_CLANG_GCOV}
#define INSTRUMENTING_HELP \
	"  --keep-optimization  compile C and C++ with the project's -O, and not -O0\n" \
	"  --no-atomic          count faster, but let threads lose each other's counts\n" \
	"  --clang-gcov         give clang --coverage, and not source-based coverage\n"
/* clang-format on */

/* Takes one result of getopt_long() into `flags`. False if it is another option. */
static inline bool instrumenting_option(unsigned *flags, int option)
{
	if (option < INSTRUMENTING_FIRST_OPTION || option >= INSTRUMENTING_END_OPTION)
		return false;
	*flags |= option - INSTRUMENTING_FIRST_OPTION;
	return true;
}
