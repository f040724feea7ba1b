/*
 * From an open call to its adjustments (see stops.h).
 *
 *   residents.h  finds the functions that are under way at the site, and their lines
 *   trail.h      reads their counters and lines off the machine code that leads there
 *   fit.h        finds the block of each function's graph that agrees with those
 *
 * Without debug information a block is taken to have run whole. Without notes the stop is loose.
 */
#pragma once

#include "toolchain/toolchain.h"

/* As explain_call() in struct toolchain. */
int gcov_explain_call(struct module *module, const struct call_site *site, struct counts *out);
