/* What the compiler, the linker and LLVM's own runtime provide in an instrumented module. */
#pragma once

#include <stdint.h>

#include "counters/region.h"

#define STOCK __attribute__((weak, visibility("hidden")))
#define STOCK_SECTION(name) extern char __start_##name[] STOCK, __stop_##name[] STOCK

STOCK_SECTION(__llvm_prf_cnts); /* counters */
STOCK_SECTION(__llvm_prf_bits); /* MC/DC bitmaps */
STOCK_SECTION(__llvm_prf_data); /* a record for each function */
STOCK_SECTION(__llvm_prf_vals); /* the head of a list for each value site */
STOCK_SECTION(__llvm_prf_vnds); /* the nodes of those lists */
STOCK_SECTION(__llvm_prf_vtab); /* a record for each vtable */

/* The span of the section `name`. Further arguments set other fields of the span. */
#define STOCK_SPAN(name, ...)                                                                      \
	((struct region_span){.start = __start_##name,                                             \
			      .size = (uintptr_t)__stop_##name - (uintptr_t)__start_##name,        \
			      __VA_ARGS__})

/*
 * This symbol is not hidden, because gold would then give it an address even when it is missing,
 * and the program may test that address.
 */
__attribute__((weak, visibility("default"))) uint64_t __llvm_profile_get_version(void);
