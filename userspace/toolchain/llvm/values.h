/*
 * Value profiles, for PGO. A site is an indirect call or a copy of memory, and its profile says how
 * often it saw each call target, vtable or size.
 *
 * Addresses are kept as the ELF file's own, so that they sum across address layouts. An address
 * outside the module has no name in the profile, and is replaced by its rank at its site: 1, 2 and
 * so on.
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
/* Sets *broken when a list loops or leaves __llvm_prf_vnds. The nodes up to there are kept. */
int llvm_values_add(struct llvm_values *values, const struct sample *sample, bool *broken);

/* Appends the last part of a raw profile. */
void llvm_values_encode(const struct llvm_values *values, struct buffer *out);
/* Adds what llvm_values_encode() wrote. Damage fails the cursor. */
int llvm_values_decode(struct llvm_values *values, struct cursor *cursor);
