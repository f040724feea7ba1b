/* The toolchains that profkeep knows. A new one is a folder here, and a line in registry.c. */
#pragma once

#include "toolchain/toolchain.h"

/* Ends with NULL. */
extern const struct toolchain *const toolchains[];

/* The toolchain that run.json calls `name`, or NULL. */
const struct toolchain *toolchain_named(const char *name);
/* The place in `toolchains` of the one whose runtime sends this kind of region, or -1. */
int toolchain_index_of_region(uint32_t region_kind);
