/*
 * Joins a module's coverage mappings to its counters. Two words have a narrow meaning here:
 *
 * - A definition is a function as the source has it: one entry of __llvm_covfun.
 * - A function, as in module.h, is one record of __llvm_prf_data with its counters.
 *
 * Both carry a hash of the name and a hash of the body. A definition can have:
 *
 * - no function, when it is never used, or when the linker has discarded its code;
 * - one function, as is usual;
 * - several, when each translation unit has a copy of its own. Their counters add up.
 */
#pragma once

#include "toolchain/llvm/covfun.h"

#define LLVM_NONE UINT32_MAX

struct llvm_definition {
	uint32_t offset;	 /* of its entry in __llvm_covfun */
	uint32_t unit;		 /* an index in module->sources->units */
	uint32_t first_function; /* or LLVM_NONE */
	/* How many object files are known to have a function or a placeholder of this name. */
	uint32_t object_count;
	bool is_placeholder; /* see covfun.h */
	bool is_left_out;    /* its counts cannot be known, so reports omit it */
	bool has_namesake;   /* a different function has the same name; see namesakes.h */
};

/* The definition that a function belongs to. The functions of a definition form a linked list. */
struct llvm_membership {
	uint32_t definition;	/* or LLVM_NONE */
	uint32_t next_function; /* of the same definition; or LLVM_NONE */
};

struct llvm_definitions {
	struct llvm_definition *items;
	size_t count;
	struct llvm_membership *memberships; /* one for each function */
};

/* Sets module->definitions and module->sources. Later calls do nothing. */
int llvm_definitions_load(struct llvm_module *module, struct error *error);
void llvm_definitions_destroy(struct llvm_definitions *definitions);

/* Loops over the functions of a definition. It declares `function`, the index of each in turn. */
#define LLVM_FOR_EACH_FUNCTION(function, definitions, definition)                                  \
	for (uint32_t function = (definition)->first_function; (function) != LLVM_NONE;            \
	     (function) = (definitions)->memberships[function].next_function)
