/* Finds a module's functions by the hash of their name, which is how LLVM's sections refer to them.
 */
#pragma once

#include "toolchain/llvm/module.h"

struct llvm_lookup {
	const struct llvm_module *module;
	uint32_t *slots; /* a function plus one, or 0 */
	size_t mask;
};

/* One search. Start it as {.name_hash = ...}. */
struct llvm_search {
	uint64_t name_hash;
	unsigned probes;
	size_t function; /* the last one found */
};

/* 0 or -ENOMEM. */
int llvm_lookup_init(struct llvm_lookup *lookup, const struct llvm_module *module);
void llvm_lookup_deinit(struct llvm_lookup *lookup);
/* Steps to the next function of that name; static functions can share one. */
bool llvm_lookup_next(const struct llvm_lookup *lookup, struct llvm_search *search);
