#include "toolchain/llvm/mapping.h"

#include <errno.h>

#include "base/array.h"

#define GAP_BIT (1U << 31) /* in a region's last column */

/* The low two bits of an encoded term. */
enum {
	TAG_ZERO,
	TAG_COUNTER,
	TAG_SUBTRACT,
	TAG_ADD
};
/*
 * A region begins with its encoded term. If that has TAG_ZERO, then either this bit is set and the
 * bits above are the expanded file, or the bits above are one of the kinds below.
 */
#define EXPANSION_BIT 4
enum {
	KIND_CODE,
	KIND_SKIPPED = 2,
	KIND_BRANCH = 4,
	KIND_DECISION,
	KIND_CONDITION
};

/* How far order_expressions() has come with an expression. */
enum {
	UNSEEN,
	OPEN,
	ORDERED
};

void llvm_mapping_deinit(struct llvm_mapping *mapping)
{
	free(mapping->files);
	free(mapping->regions);
	free(mapping->expressions);
	free(mapping->order);
	*mapping = (struct llvm_mapping){0};
}

static uint32_t first_expression_term(const struct llvm_mapping *mapping)
{
	return LLVM_FIRST_COUNTER_TERM + mapping->counter_count;
}

/* Whether an expression adds is stored with each use of it, not with the expression. */
static inline uint32_t decode_term(struct llvm_mapping *mapping, struct cursor *cursor,
				   uint64_t encoded)
{
	uint64_t tag = encoded & 3, index = encoded >> 2;

	if (tag == TAG_ZERO)
		return 0;
	/* rustc can name a counter that was optimised away. */
	if (tag == TAG_COUNTER)
		return index < mapping->counter_count ? LLVM_FIRST_COUNTER_TERM + index : 0;
	if (index >= mapping->expression_count) {
		cursor->failed = true;
		return 0;
	}
	mapping->expressions[index].adds = tag == TAG_ADD;
	return first_expression_term(mapping) + index;
}

static inline uint32_t read_term(struct llvm_mapping *mapping, struct cursor *cursor)
{
	return decode_term(mapping, cursor, cursor_uleb(cursor));
}

/* Reads a number of items. Fails the cursor if that many items of `bytes_each` cannot follow. */
static inline size_t read_count(struct cursor *cursor, size_t bytes_each)
{
	uint64_t count = cursor_uleb(cursor);

	cursor->failed |= count > cursor_left(cursor) / bytes_each;
	return cursor->failed ? 0 : count;
}

/*
 * Reads a region's start and end. Its first line is stored as a distance from *line, which is where
 * the previous region of the same file began, and *line is then updated.
 */
static inline void read_extent(struct cursor *cursor, struct llvm_region *region, uint32_t *line)
{
	*line += cursor_uleb(cursor);

	uint32_t first_column = cursor_uleb(cursor);
	uint32_t last_line = *line + cursor_uleb(cursor);
	uint32_t end_column = cursor_uleb(cursor);

	if (end_column & GAP_BIT && region->kind == LLVM_REGION_CODE)
		region->kind = LLVM_REGION_GAP;
	end_column &= ~GAP_BIT;
	/* Columns from 0 to 0 stand for whole lines. */
	if (!first_column && !end_column) {
		first_column = 1;
		end_column = UINT32_MAX;
	}
	region->start = llvm_position(*line, first_column);
	region->end = llvm_position(last_line, end_column);
}

static inline void read_outcome(struct llvm_mapping *mapping, struct cursor *cursor,
				struct llvm_region *region)
{
	uint64_t encoded = cursor_uleb(cursor);

	region->term = decode_term(mapping, cursor, encoded);
	region->branch.is_folded = (encoded & 3) == TAG_ZERO;
}

/* Adds a region for each of the two outcomes. */
static inline void read_branch(struct llvm_mapping *mapping, struct cursor *cursor, uint32_t file,
			       uint32_t *line, bool is_condition)
{
	struct llvm_region if_true = {.kind = LLVM_REGION_TRUE, .file = file};
	struct llvm_region if_false = {.kind = LLVM_REGION_FALSE, .file = file};

	read_outcome(mapping, cursor, &if_true);
	read_outcome(mapping, cursor, &if_false);
	if (is_condition) {
		if_true.branch.condition = if_false.branch.condition = cursor_uleb(cursor);
		if_true.branch.next_condition = cursor_uleb(cursor);
		if_false.branch.next_condition = cursor_uleb(cursor);
	}
	read_extent(cursor, &if_true, line);
	if_false.start = if_true.start;
	if_false.end = if_true.end;
	mapping->regions[mapping->region_count++] = if_true;
	mapping->regions[mapping->region_count++] = if_false;
}

/* Adds one or two regions, for which the caller has made room. */
static inline void read_region(struct llvm_mapping *mapping, struct cursor *cursor, uint32_t file,
			       uint32_t *line)
{
	uint64_t header = cursor_uleb(cursor), kind = header >> 3;
	struct llvm_region region = {.kind = LLVM_REGION_CODE, .file = file};

	if ((header & 3) != TAG_ZERO) {
		region.term = decode_term(mapping, cursor, header);
	} else if (header & EXPANSION_BIT) {
		region.kind = LLVM_REGION_EXPANSION;
		region.expanded_file = header >> 3;
		cursor->failed |= header >> 3 >= mapping->file_count;
	} else if (kind == KIND_BRANCH || kind == KIND_CONDITION) {
		read_branch(mapping, cursor, file, line, kind == KIND_CONDITION);
		return;
	} else if (kind == KIND_DECISION) {
		region.kind = LLVM_REGION_DECISION;
		region.decision.bitmap_index = cursor_uleb(cursor);
		region.decision.condition_count = cursor_uleb(cursor);
	} else if (kind == KIND_SKIPPED) {
		region.kind = LLVM_REGION_SKIPPED;
	} else if (kind != KIND_CODE) {
		cursor->failed = true;
	}
	read_extent(cursor, &region, line);
	mapping->regions[mapping->region_count++] = region;
}

/* The operand of `expression` that is an expression too and not yet ordered, or NULL. */
static struct llvm_expression *waits_for(const struct llvm_mapping *mapping,
					 const struct llvm_expression *expression)
{
	uint32_t first = first_expression_term(mapping);
	uint32_t operands[] = {expression->left, expression->right};

	for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
		if (operands[i] >= first &&
		    mapping->expressions[operands[i] - first].visit != ORDERED)
			return &mapping->expressions[operands[i] - first];
	return NULL;
}

/*
 * Fills mapping->order so that each expression comes after its operands. -EBADMSG for a cycle. This
 * is a depth-first walk, whose stack grows down from the end of that same array.
 */
static int order_expressions(struct llvm_mapping *mapping)
{
	size_t count = mapping->expression_count, done = 0, top = count;

	for (size_t root = 0; root < count; root++) {
		if (mapping->expressions[root].visit == UNSEEN)
			mapping->order[--top] = root;
		while (top < count) {
			uint32_t index = mapping->order[top];
			struct llvm_expression *next =
				waits_for(mapping, &mapping->expressions[index]);

			mapping->expressions[index].visit = next ? OPEN : ORDERED;
			if (!next) {
				top++;
				mapping->order[done++] = index;
			} else if (next->visit == OPEN) {
				return -EBADMSG;
			} else {
				mapping->order[--top] = next - mapping->expressions;
			}
		}
	}
	return 0;
}

int llvm_mapping_decode(struct llvm_mapping *mapping, struct cursor cursor, size_t counter_count)
{
	mapping->encoded_bytes = cursor_left(&cursor);

	size_t file_count = read_count(&cursor, 1);

	if (ARRAY_RESERVE(mapping->files, mapping->file_capacity, file_count) < 0)
		return -ENOMEM;
	mapping->file_count = file_count;
	for (size_t i = 0; i < file_count; i++)
		mapping->files[i] = cursor_uleb(&cursor);

	size_t count = read_count(&cursor, 2);

	if (ARRAY_RESERVE(mapping->expressions, mapping->expression_capacity, count) < 0 ||
	    ARRAY_RESERVE(mapping->order, mapping->order_capacity, count) < 0)
		return -ENOMEM;
	mapping->counter_count = counter_count;
	mapping->expression_count = count;
	mapping->region_count = 0;
	for (size_t i = 0; i < count; i++)
		mapping->expressions[i] = (struct llvm_expression){.visit = UNSEEN};
	for (size_t i = 0; i < count; i++) {
		mapping->expressions[i].left = read_term(mapping, &cursor);
		mapping->expressions[i].right = read_term(mapping, &cursor);
	}
	mapping->encoded_regions = cursor;
	return cursor.failed ? -EBADMSG : order_expressions(mapping);
}

int llvm_mapping_decode_regions(struct llvm_mapping *mapping)
{
	struct cursor cursor = mapping->encoded_regions;

	mapping->region_count = 0;
	for (size_t file = 0; file < mapping->file_count; file++) {
		uint32_t line = 0;
		size_t count = read_count(&cursor, 5);

		if (ARRAY_RESERVE(mapping->regions, mapping->region_capacity,
				  mapping->region_count + 2 * count) < 0)
			return -ENOMEM;
		while (count--)
			read_region(mapping, &cursor, file, &line);
	}
	return cursor.failed ? -EBADMSG : 0;
}

void llvm_mapping_evaluate(const struct llvm_mapping *mapping, uint64_t *terms)
{
	uint64_t *results = terms + first_expression_term(mapping);

	terms[0] = 0;
	for (size_t i = 0; i < mapping->expression_count; i++) {
		const struct llvm_expression *expression = &mapping->expressions[mapping->order[i]];
		uint64_t right = terms[expression->right];

		results[mapping->order[i]] =
			terms[expression->left] + (expression->adds ? right : -right);
	}
}

void llvm_mapping_weigh(const struct llvm_mapping *mapping, uint32_t term, uint64_t *weights)
{
	memset(weights, 0, llvm_mapping_term_count(mapping) * sizeof(*weights));
	weights[term] = 1;
	for (size_t i = mapping->expression_count; i--;) {
		const struct llvm_expression *expression = &mapping->expressions[mapping->order[i]];
		uint64_t weight = weights[first_expression_term(mapping) + mapping->order[i]];

		weights[expression->left] += weight;
		weights[expression->right] += expression->adds ? weight : -weight;
	}
}
