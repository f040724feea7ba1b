/*
 * One function's coverage mapping, from __llvm_covfun: the regions of its source, and how the count
 * of each region follows from the function's counters.
 *
 * A term is a value that can be a region's count. Terms are held in one array: first zero, then
 * the counters, then the expressions, each of which adds or subtracts two other terms.
 *
 * A mapping numbers its files from 0. Each use of a macro is a "file" of its own, whose regions lie
 * in the macro's definition; an expansion region marks the place of the use.
 */
#pragma once

#include "base/cleanup.h"
#include "base/cursor.h"

#define LLVM_FIRST_COUNTER_TERM 1

/* Among regions of the same extent, the kind that is listed first here decides a line's count. */
enum llvm_region_kind {
	LLVM_REGION_CODE,
	LLVM_REGION_EXPANSION, /* the use of a macro, or an #include */
	LLVM_REGION_SKIPPED,   /* a comment, a blank line, or what the preprocessor left out */
	LLVM_REGION_GAP,       /* the space between two statements */
	/* The kinds from here on have no part in the counts of lines. */
	LLVM_REGION_TRUE, /* one outcome of a branch; the other is the next region */
	LLVM_REGION_FALSE,
	LLVM_REGION_DECISION, /* for MC/DC: a whole expression such as `a && b` */
};

/* A line and a column in one number, so that positions compare as numbers do. */
static inline uint64_t llvm_position(uint32_t line, uint32_t column)
{
	return (uint64_t)line << 32 | column;
}

#define LLVM_LINE(position) ((uint32_t)((position) >> 32))
#define LLVM_COLUMN(position) ((uint32_t)(position))

struct llvm_region {
	uint64_t start;
	uint64_t end;  /* exclusive */
	uint32_t term; /* the index of the term that is its count; 0 if the kind stores none */
	uint32_t file;
	enum llvm_region_kind kind;
	union {
		uint32_t expanded_file;
		struct {
			/* For MC/DC. A decision numbers its conditions from 1; 0 is none. */
			uint16_t condition;
			uint16_t next_condition; /* what is evaluated after this outcome */
			bool is_folded; /* the compiler knows that this outcome cannot happen */
		} branch;
		struct {
			uint32_t bitmap_index;
			uint16_t condition_count;
		} decision;
	};
};

static inline bool llvm_region_affects_lines(const struct llvm_region *region)
{
	return region->kind <= LLVM_REGION_GAP;
}

struct llvm_expression {
	uint32_t left; /* `left` and `right` are indexes of terms */
	uint32_t right;
	bool adds;
	uint8_t visit; /* scratch state for order_expressions() */
};

/*
 * A decoded mapping. Start it zeroed. It can be reused for the next function, to save allocations.
 */
struct llvm_mapping {
	size_t counter_count;
	size_t encoded_bytes;
	uint32_t *files; /* for each file, its index in the translation unit's list of files */
	size_t file_count, file_capacity;
	struct cursor encoded_regions;
	struct llvm_region *regions; /* by file, and then by start */
	size_t region_count, region_capacity;
	struct llvm_expression *expressions;
	size_t expression_count, expression_capacity;
	uint32_t *order; /* indexes of `expressions`, each after its operands */
	size_t order_capacity;
};

void llvm_mapping_deinit(struct llvm_mapping *mapping);

/*
 * Decodes the files and the expressions. 0, -EBADMSG or -ENOMEM.
 *
 * The format stores an expression's operator with each use of the expression. So an expression that
 * only regions use is taken for a subtraction until llvm_mapping_decode_regions() has run.
 */
int llvm_mapping_decode(struct llvm_mapping *mapping, struct cursor cursor, size_t counter_count);
/*
 * Decodes the regions. This is a separate step because it takes longer, and mending seldom needs
 * it. 0, -EBADMSG or -ENOMEM.
 */
int llvm_mapping_decode_regions(struct llvm_mapping *mapping);

static inline size_t llvm_mapping_term_count(const struct llvm_mapping *mapping)
{
	return LLVM_FIRST_COUNTER_TERM + mapping->counter_count + mapping->expression_count;
}

/*
 * Computes the other terms from the counters, which the caller has put into `terms` from
 * LLVM_FIRST_COUNTER_TERM on. As in llvm-cov, the arithmetic wraps, and results are read as signed.
 */
void llvm_mapping_evaluate(const struct llvm_mapping *mapping, uint64_t *terms);
/*
 * Sets weights[i] to how much `term` would grow if term i grew by 1. For c1 - c2, the weight of c1
 * is 1 and that of c2 is -1, as a wrapped number. `weights` has room for every term.
 */
void llvm_mapping_weigh(const struct llvm_mapping *mapping, uint32_t term, uint64_t *weights);
