/*
 * Tells apart different functions that have the same name.
 *
 * clang names a static function after the last component of the compiled file, so step() in a/io.c
 * and step() in b/io.c are both "io.c:step". A weak function and its replacement share a name too.
 * The linker keeps the counters of each, but only the first mapping. llvm-cov adds up all that have
 * equal hashes, and so shows the counts of b/io.c on the lines of a/io.c.
 *
 * Counting only the first would be wrong as well: the copies of a header's static function have one
 * name and must add up. What decides is the translation unit that each copy comes from, and whether
 * that unit has the mapping's file among its sources. No record names its unit. But records and
 * units both lie in the order of linking, so a record's neighbours narrow down its unit.
 *
 * With --gc-sections, even the only record of a name may not belong to the mapping: the linker may
 * have discarded the first function and kept its mapping. It keeps every object file's names too,
 * so a name that appears more often than its records gives that away.
 */
#pragma once

#include "toolchain/llvm/definitions.h"

/*
 * Each function has been given the definition of its name. Keeps only the functions that are
 * copies of that definition, links them to it, and marks the definitions that lost one.
 * 0 or -ENOMEM.
 */
int llvm_namesakes_sort_out(struct llvm_module *module, struct llvm_definitions *definitions);

/* 1 when two definitions of one name are static functions in different files, 0, or -ENOMEM. */
int llvm_namesakes_are_two_statics(struct llvm_module *module, const struct llvm_definition *a,
				   const struct llvm_definition *b);
