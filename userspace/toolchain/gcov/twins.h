/*
 * GCC stamps each object with the time at which it was compiled, and a module's id covers the
 * stamps. So CI shards that each compile the same sources get modules that differ in nothing else.
 */
#pragma once

#include "toolchain/reporting.h"

/* As twin_digest() in struct toolchain_reporting. */
int gcov_twin_digest(const struct stored_module *stored, uint8_t *digest);
