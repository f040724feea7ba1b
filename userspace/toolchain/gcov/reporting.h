/* This toolchain's half of toolchain/reporting.h. */
#pragma once

#include "toolchain/reporting.h"

extern const struct toolchain_reporting gcov_reporting;
