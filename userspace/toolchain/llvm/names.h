/*
 * Functions' names, from __llvm_prf_names. The name of a static function begins with the name of
 * the file that was compiled, and then ':' or ';'.
 */
#pragma once

#include "base/cursor.h"
#include "toolchain/llvm/lookup.h"
#include "toolchain/llvm/module.h"

#define LLVM_MAX_TEXT_BYTES (1ULL << 30) /* of names, or of file names, once inflated */

/* See function_name in struct toolchain. */
const char *llvm_names_get(struct module *base, size_t function);
/* Sets *name to the name that has this hash, or to NULL when there is none. 0 or -ENOMEM. */
int llvm_names_find(struct llvm_module *module, uint64_t hash, const char **name);
/*
 * An index from hashes to names, whose items are numbered in the order of the section. A name has
 * an item for each object file that contains it. The index lives as long as the module. NULL when
 * out of memory.
 */
const struct llvm_lookup *llvm_names_by_hash(struct llvm_module *module);
void llvm_names_destroy(struct llvm_names *names);

/* Skips the file at the start of a static function's name. Any other name is returned whole. */
const char *llvm_names_without_file(const char *name);

/* The hash by which LLVM refers to a name, or to a list of file names. */
uint64_t llvm_names_hash(const void *bytes, size_t size);
/*
 * Reads one block of text, and appends it to `out`. A block holds the text's size, its compressed
 * size or 0 if it is not compressed, and then the bytes. 0, -EBADMSG or -ENOMEM.
 */
int llvm_names_inflate(struct cursor *cursor, struct buffer *out);
