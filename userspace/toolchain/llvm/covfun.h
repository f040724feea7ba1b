/* The entries of __llvm_covfun. Each holds the coverage mapping of one function. */
#pragma once

#include "toolchain/llvm/mapping.h"
#include "toolchain/llvm/module.h"

#define LLVM_NEWEST_COVMAP_VERSION 6 /* as stored; LLVM calls it Version7 */

struct llvm_covfun_entry {
	uint64_t name_hash;
	uint64_t body_hash;
	uint64_t unit_hash;    /* identifies its translation unit's list of files; see sources.h */
	struct cursor encoded; /* the mapping */
};

/* Not for a module with a spill, which only the agent has. */
struct cursor llvm_covfun_cursor(const struct llvm_module *module);
/* Reads the entry at the cursor, and steps over it. */
struct llvm_covfun_entry llvm_covfun_next(struct cursor *covfun);
/* With a spill, the entry's `encoded` lasts only until the module's next entry is read. */
struct llvm_covfun_entry llvm_covfun_entry_at(const struct llvm_module *module, size_t offset);

/*
 * Whether the entry is a placeholder: a mapping with a single region, whose count is zero. A
 * translation unit emits a placeholder for a function that it defines but does not use.
 */
bool llvm_covfun_is_placeholder(const struct llvm_covfun_entry *entry);

/*
 * For mending: finds the first entry that has the name hash and body hash of `function`, and is no
 * placeholder. 0, -ENOENT when the function has no mapping, -EBADMSG or -ENOMEM.
 */
int llvm_covfun_find(struct llvm_module *module, size_t function, struct llvm_covfun_entry *out);
/*
 * Finds that entry, and decodes its files and expressions but not yet its regions. Decode those
 * before the module's next entry is read.
 */
int llvm_covfun_load_mapping(struct llvm_module *module, size_t function,
			     struct llvm_mapping *mapping);
void llvm_covfun_index_destroy(struct llvm_covfun_index *index);
