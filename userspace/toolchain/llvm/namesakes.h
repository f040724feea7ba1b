/*
 * Tells apart namesakes: different functions that have the same name.
 *
 * clang names a static function after the last component of the compiled file, so step() in a/io.c
 * and step() in b/io.c are both "io.c:step". A weak function and its replacement share a name too.
 * The linker keeps the counters of both functions, but only the first mapping. llvm-cov adds up all
 * counters with equal hashes, and so shows the counts of b/io.c on the lines of a/io.c.
 *
 * Counting only the first function would be wrong as well: the copies of a header's static function
 * have one name and must add up. So a function counts as a copy if the translation unit that it
 * comes from has the mapping's file among its sources. A record does not name its unit. But records
 * and units both lie in the order of linking, so the neighbouring records give a range of units
 * that the record can come from.
 *
 * With --gc-sections, even the only record of a name may not belong to the mapping: the linker may
 * have discarded the first function and kept its mapping. The linker also keeps every object file's
 * names, so the sign of this case is a name that appears more often than its records do.
 */
#pragma once

#include "toolchain/llvm/definitions.h"

/*
 * On entry, each function's membership holds the definition of the same name. This links the true
 * copies to that definition, detaches the namesakes, and sets `has_namesake` and `is_left_out` in
 * the definitions concerned. 0 or -ENOMEM.
 */
int llvm_namesakes_sort_out(struct llvm_module *module, struct llvm_definitions *definitions);

/*
 * Returns 1 when two definitions of one name are static functions in different files, 0 when they
 * are not, or -ENOMEM.
 */
int llvm_namesakes_are_two_statics(struct llvm_module *module, const struct llvm_definition *a,
				   const struct llvm_definition *b);
