/*
 * A module's source files, from __llvm_covmap, which has a list of them for each translation unit.
 */
#pragma once

#include "toolchain/llvm/lookup.h"
#include "toolchain/llvm/module.h"
#include "toolchain/reporting.h"

/* One name in one unit's list. */
struct llvm_source {
	uint32_t directory; /* `directory` and `path` are offsets in the `text` of llvm_sources */
	uint32_t path;
	uint64_t identity; /* 0 until llvm_sources_identity() computes it */
};

/* A translation unit. */
struct llvm_unit {
	uint32_t first_source;
	uint32_t source_count;
	bool has_directory; /* its first source is not a file, but where the compiler ran */
};

struct llvm_sources {
	struct llvm_unit *units; /* in the order of linking; units with equal lists are one */
	size_t unit_count;
	struct llvm_lookup unit_by_hash;
	struct llvm_source *items;
	size_t count;
	size_t capacity;
	struct buffer text;
};

/* Sets module->sources. Later calls do nothing. */
int llvm_sources_load(struct llvm_module *module, struct error *error);
void llvm_sources_destroy(struct llvm_sources *sources);

struct source_name llvm_sources_name(const struct llvm_sources *sources, size_t source);
/*
 * Sets *identity to a number that is equal for sources whose paths are equal once "." and ".." are
 * worked out, as llvm-cov does. 0 or -ENOMEM.
 */
int llvm_sources_identity(struct llvm_sources *sources, size_t source, uint64_t *identity);

/* -ENOTSUP, with the cause, if the mapping of any unit has an unknown version. */
int llvm_sources_check_versions(const struct llvm_module *module, struct error *error);

/* See list_sources in struct toolchain_reporting. */
int llvm_sources_list(struct module *base,
		      int (*visit)(void *context, const struct source_name *name), void *context,
		      struct error *error);
