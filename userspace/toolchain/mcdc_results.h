/*
 * MC/DC across modules. A library's function is in many test programs, and one test may make a
 * condition true while another makes it false. Neither program covers the condition alone.
 *
 * Every toolchain records a function's MC/DC results as a string of bits. So each module adds its
 * bits to those of the earlier modules, and evaluates the union. The last module with the function
 * sees them all, and a condition is covered if any module says so. The order makes no difference.
 */
#pragma once

#include "toolchain/reporting.h"

/*
 * Gives the sink the `size` bytes of `bits`, and sets in them what it has had before. `file` is the
 * sink's handle of the source. `code` must tell apart any two strings in that file whose bits mean
 * different things. 0 or -ENOMEM.
 */
int mcdc_results_unite(const struct coverage_sink *sink, const void *file, uint64_t code,
		       uint8_t *bits, size_t size);
