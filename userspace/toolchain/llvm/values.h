/*
 * Value profiles, for PGO. A site is an indirect call or a copy of memory, and its profile says how
 * often it saw each call target, vtable or size.
 *
 * A module is loaded at different addresses in different processes. So call targets and vtables are
 * converted to the ELF file's own addresses before they are added up. An address outside the module
 * has no name in the profile. It is replaced by its rank among the outside addresses of its site: 1
 * for the lowest, 2 for the next, and so on.
 */
#pragma once

#include "base/cursor.h"
#include "toolchain/llvm/module.h"

#define LLVM_MAX_VALUES_PER_SITE 255

struct llvm_value {
	uint64_t value;
	uint64_t count;
};

struct llvm_site {
	struct llvm_value *items;
	size_t count;
};

struct llvm_values {
	const struct llvm_module *module;
	struct llvm_site *sites; /* module->site_count of them */
};

/* These return 0 or -ENOMEM. */
int llvm_values_init(struct llvm_values *values, const struct llvm_module *module);
void llvm_values_deinit(struct llvm_values *values);
int llvm_values_merge(struct llvm_values *values, const struct llvm_values *other);
/*
 * Adds the values that a sample counted. Sets *broken when a list loops or points outside
 * __llvm_prf_vnds, and keeps the nodes up to that point.
 */
int llvm_values_add(struct llvm_values *values, const struct sample *sample, bool *broken);

/* Appends the value profiles, which are the last part of a .profraw file. */
void llvm_values_encode(const struct llvm_values *values, struct buffer *out);
/* Adds what llvm_values_encode() wrote. For damaged input it sets cursor->failed and returns 0. */
int llvm_values_decode(struct llvm_values *values, struct cursor *cursor);
