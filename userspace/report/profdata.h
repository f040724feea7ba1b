/* One indexed profile of all the LLVM modules, for -fprofile-use and llvm-cov. */
#pragma once

#include "report/measure.h"

int profdata_write(const struct measurement *measurement, const char *path, struct error *error);
