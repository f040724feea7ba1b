/*
 * Works out what an open call (see toolchain/adjustments.h) makes wrong in an LLVM module.
 *
 * Any path from the function's entry to the call will do, because a statement that has finished is
 * counted rightly whichever way it went. The counters that the path raises give each region a
 * derived count. The adjustment is how often the path really entered the region, less that count.
 *
 * This file finds the instrumented functions that are open at the site (frame.h). How far a path
 * has come in a function is then decided by nested.h for clang, and by flat.h for rustc.
 */
#pragma once

#include "toolchain/toolchain.h"

/* See explain_call in struct toolchain. */
int llvm_explain_call(struct module *base, const struct call_site *site, struct counts *out);
