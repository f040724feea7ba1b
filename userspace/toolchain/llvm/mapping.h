/*
 * One function's coverage mapping, from __llvm_covfun: the regions of its source, and how the count
 * of each follows from its counters.
 *
 * Counts are held in an array of terms: zero, then the counters, then the sums and differences.
 */
#pragma once

#include "base/cursor.h"
#include "toolchain/llvm/module.h"

#define LLVM_FIRST_COUNTER_TERM 1

enum llvm_region_kind {
	LLVM_REGION_CODE,
	LLVM_REGION_GAP,    /* between statements */
	LLVM_REGION_BRANCH, /* one outcome of a condition, MC/DC's included */
	LLVM_REGION_SKIPPED,
};

struct llvm_region {
	uint32_t term;
	uint32_t file; /* an index in the translation unit's list of files */
	uint32_t first_line;
	uint32_t last_line;
	uint32_t first_column;
	enum llvm_region_kind kind;
};

struct llvm_expression {
	uint32_t left; /* terms */
	uint32_t right;
	bool adds;
	uint8_t visit; /* while ordering */
};

/* Can be decoded into again and again, and keeps its memory. */
struct llvm_mapping {
	size_t counter_count;
	uint64_t files_hash; /* names the translation unit's list of files in __llvm_covmap */
	size_t encoded_bytes;
	struct cursor files;
	size_t file_count;
	struct cursor encoded_regions;
	struct llvm_region *regions;
	size_t region_count, region_capacity;
	struct llvm_expression *expressions;
	size_t expression_count, expression_capacity;
	uint32_t *order; /* of the expressions, operands first */
	size_t order_capacity;
};

void llvm_mapping_deinit(struct llvm_mapping *mapping);

/*
 * Decodes the expressions. One that only regions use is taken for a difference until those are
 * decoded too. 0, -EBADMSG or -ENOMEM.
 */
int llvm_mapping_decode(struct llvm_mapping *mapping, struct cursor cursor, size_t counter_count);
/* The same for a function of a module; -ENOENT when it has no mapping. */
int llvm_mapping_load(struct llvm_mapping *mapping, struct llvm_module *module, size_t function);
/* The longer half, which is seldom needed. 0, -EBADMSG or -ENOMEM. */
int llvm_mapping_decode_regions(struct llvm_mapping *mapping);

static inline size_t llvm_mapping_term_count(const struct llvm_mapping *mapping)
{
	return LLVM_FIRST_COUNTER_TERM + mapping->counter_count + mapping->expression_count;
}

/* Fills in the terms that are not counters. As in llvm-cov, they wrap and are read as signed. */
void llvm_mapping_evaluate(const struct llvm_mapping *mapping, uint64_t *terms);
/* Sets each of `weights` to what one more of that term would add to `term`. */
void llvm_mapping_weigh(const struct llvm_mapping *mapping, uint32_t term, uint64_t *weights);
