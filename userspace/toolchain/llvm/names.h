/* Functions' names, from __llvm_prf_names. A static function's has its file and ':' or ';' first.
 */
#pragma once

#include "base/cursor.h"
#include "toolchain/llvm/module.h"

#define LLVM_MAX_TEXT_BYTES (1ULL << 30) /* of names, or of file names, once inflated */

/* See function_name in struct toolchain. */
const char *llvm_names_get(struct module *base, size_t function);
void llvm_names_destroy(struct llvm_names *names);

/* The hash by which LLVM refers to a name, or to a list of file names. */
uint64_t llvm_names_hash(const void *bytes, size_t size);
/*
 * Appends text that is stored as its size, its deflated size or 0, and its bytes.
 * 0, -EBADMSG or -ENOMEM.
 */
int llvm_names_inflate(struct cursor *cursor, struct buffer *out);
