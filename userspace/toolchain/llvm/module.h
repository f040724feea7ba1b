/*
 * An ELF file with LLVM's instrumentation. The module copies all that is needed later, so the file
 * itself need not stay. llvm.h lists the sections.
 *
 * A counter's index is its position in __llvm_prf_cnts, counting any padding. Each value site (see
 * values.h) has a linked list, and the site's index is the position of that list's head in
 * __llvm_prf_vals. Names and coverage mappings are kept as raw bytes and indexed on first use,
 * since most runs need neither until the end.
 */
#pragma once

#include "toolchain/llvm/records.h"
#include "toolchain/toolchain.h"

#define LLVM_MAX_COUNTERS (MODULE_MAX_COUNTER_BYTES / 8)
#define LLVM_NO_SITE 0xff

/* One record of __llvm_prf_data, and where its counters are. */
struct llvm_function {
	uint32_t first_counter;
	uint32_t counter_count;
	/* The record's index. `functions` is sorted, so it can differ from the function's index. */
	uint32_t record;
};

struct llvm_module {
	struct module base;
	struct part part;
	struct llvm_records records;
	struct llvm_function *functions; /* by rising first counter */
	size_t function_count;
	/* main(), when this is a program and that is instrumented; otherwise NULL. */
	const struct llvm_function *main_function;
	char *built_in_path; /* a path for the profile that the user gave the compiler, or NULL */

	struct llvm_span image; /* the span of all the loaded segments */
	struct llvm_span counters;
	struct llvm_span bitmaps; /* empty without MC/DC */
	struct llvm_span heads;	  /* of the value sites' lists; empty without value sites */
	struct llvm_span nodes;	  /* of those lists */
	uint64_t bias_address;	  /* see struct llvm_version */
	bool is_linked;		  /* with profkeep's runtime */
	/* Some function keeps its lists on the heap, out of a snapshot's reach. */
	bool values_on_heap;
	uint8_t *site_kinds;	   /* an llvm_value_kind or LLVM_NO_SITE for each head */
	size_t site_count;	   /* of `site_kinds` */
	uint8_t *initial_counters; /* single-byte only: 0xff for a counter, 0 for padding */

	struct buffer build_id;
	struct buffer names;
	struct buffer vtables; /* relocated */
	struct buffer vtable_names;
	struct buffer covfun;	  /* has only a size if there is a `spill` */
	struct llvm_spill *spill; /* see spill.h; only in the agent, and only for a large module */
	struct buffer covmap;

	unsigned clang_major; /* of the newest clang that compiled any of it; 0 when unknown */
	bool is_rustc;
	bool is_stored; /* this run has written its .lines file */

	/* Indexes, each NULL until it is first needed. */
	struct llvm_names *name_index;		/* see names.h */
	struct llvm_sources *sources;		/* see sources.h */
	struct llvm_definitions *definitions;	/* see definitions.h */
	struct llvm_covfun_index *covfun_index; /* see covfun.h */
};

static inline struct llvm_module *llvm_module_of(const struct module *module)
{
	return CONTAINER_OF(module, struct llvm_module, base);
}

static inline bool llvm_module_is_single_byte(const struct llvm_module *module)
{
	return module->records.version_word & LLVM_FLAG_SINGLE_BYTE;
}

/* No count is derived by subtraction from single bytes, nor without a coverage mapping. */
static inline bool llvm_module_can_be_mended(const struct llvm_module *module)
{
	return module->covfun.size && !llvm_module_is_single_byte(module);
}

/*
 * The span of all the loaded sections with this name. There can be several, because linkers keep
 * input sections apart when their flags differ.
 */
struct llvm_span llvm_module_find_span(const struct elf_file *file, const char *name);

/* See struct toolchain. */
int llvm_module_create(const struct elf_file *file, struct module **out, struct error *error);
void llvm_module_destroy(struct module *base);
DEFINE_CLEANUP(struct module *, llvm_module_destroy)
struct word_role llvm_module_word_role(const struct module *base, uint64_t address);
/* Returns `function_count` for a counter that is padding, and so belongs to no function. */
size_t llvm_module_function_of(const struct module *base, uint64_t counter);

uint64_t llvm_module_name_hash(const struct llvm_module *module, size_t function);
uint64_t llvm_module_body_hash(const struct llvm_module *module, size_t function);
/* "coverage", "front-end" or "ir". */
const char *llvm_module_kind(const struct llvm_module *module);
