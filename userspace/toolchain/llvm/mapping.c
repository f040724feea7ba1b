#include "toolchain/llvm/mapping.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/llvm/lookup.h"

#define NEWEST_COVMAP_VERSION 6 /* as stored; LLVM calls it Version7 */
#define GAP_BIT (1U << 31)	/* in a region's last column */

/* The low two bits of an encoded term. */
enum {
	TAG_ZERO,
	TAG_COUNTER,
	TAG_SUBTRACT,
	TAG_ADD
};
/* With TAG_ZERO, a region's header has this bit, or else its kind above it. */
#define EXPANSION_BIT 4
enum {
	KIND_CODE,
	KIND_SKIPPED = 2,
	KIND_BRANCH = 4,
	KIND_DECISION,
	KIND_CONDITION
};

enum {
	UNSEEN,
	OPEN,
	ORDERED
};

void llvm_mapping_deinit(struct llvm_mapping *mapping)
{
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

/* A count of things that take at least `bytes_each`. */
static inline size_t read_count(struct cursor *cursor, size_t bytes_each)
{
	uint64_t count = cursor_uleb(cursor);

	cursor->failed |= count > cursor_left(cursor) / bytes_each;
	return cursor->failed ? 0 : count;
}

/* Adds none, one or two regions, for which there is room. `line` is where the last one began. */
static inline void read_region(struct llvm_mapping *mapping, struct cursor *cursor, uint32_t file,
			       uint32_t *line)
{
	uint64_t header = cursor_uleb(cursor), kind = header & 7 ? KIND_CODE : header >> 3;
	struct llvm_region region = {.term = decode_term(mapping, cursor, header), .file = file};
	uint32_t if_false = 0;
	/* An expansion repeats the count of the macro's first region. */
	bool counts = (header & 7) != EXPANSION_BIT && kind != KIND_DECISION;

	if (kind == KIND_BRANCH || kind == KIND_CONDITION) {
		region.kind = LLVM_REGION_BRANCH;
		region.term = read_term(mapping, cursor);
		if_false = read_term(mapping, cursor);
	} else if (kind == KIND_SKIPPED) {
		region.kind = LLVM_REGION_SKIPPED;
	} else if (kind != KIND_CODE && kind != KIND_DECISION) {
		cursor->failed = true;
	}
	for (int ids = kind == KIND_CONDITION ? 3 : kind == KIND_DECISION ? 2 : 0; ids; ids--)
		cursor_uleb(cursor);
	*line += cursor_uleb(cursor);
	region.first_line = *line;
	region.first_column = cursor_uleb(cursor);
	region.last_line = *line + cursor_uleb(cursor);
	if (cursor_uleb(cursor) & GAP_BIT)
		region.kind = LLVM_REGION_GAP;
	if (counts)
		mapping->regions[mapping->region_count++] = region;
	if (region.kind == LLVM_REGION_BRANCH) {
		region.term = if_false;
		mapping->regions[mapping->region_count++] = region;
	}
}

/* The operand of `expression` that is itself one and not yet ordered, or NULL. */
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

/* A depth-first walk, whose stack grows down from the end of the array that it fills. */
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

	mapping->files = cursor;
	mapping->file_count = file_count;
	for (size_t i = 0; i < file_count; i++)
		cursor_uleb(&cursor);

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
	struct cursor files = mapping->files, cursor = mapping->encoded_regions;

	mapping->region_count = 0;
	for (size_t i = 0; i < mapping->file_count; i++) {
		uint32_t file = cursor_uleb(&files), line = 0;
		size_t count = read_count(&cursor, 5);

		if (ARRAY_RESERVE(mapping->regions, mapping->region_capacity,
				  mapping->region_count + 2 * count) < 0)
			return -ENOMEM;
		while (count--)
			read_region(mapping, &cursor, file, &line);
	}
	return cursor.failed ? -EBADMSG : 0;
}

struct entry {
	uint64_t name_hash;
	uint64_t body_hash;
	uint64_t files_hash;
	struct cursor encoded;
};

static struct entry read_entry(struct cursor *covfun)
{
	struct entry entry = {.name_hash = cursor_u64(covfun)};
	uint32_t size = cursor_u32(covfun);

	entry.body_hash = cursor_u64(covfun);
	entry.files_hash = cursor_u64(covfun);
	entry.encoded = cursor_slice(covfun, size);
	cursor_align(covfun, 8);
	return entry;
}

/* What a translation unit emits for an inline function that it does not use: one region, of zero.
 */
static bool is_placeholder(struct cursor encoded)
{
	if (cursor_uleb(&encoded) != 1)
		return false;
	cursor_uleb(&encoded);
	return !cursor_uleb(&encoded) && cursor_uleb(&encoded) == 1 &&
	       (cursor_uleb(&encoded) & 3) == TAG_ZERO;
}

static struct cursor covfun_cursor(const struct llvm_module *module)
{
	return cursor_make("__llvm_covfun", module->covfun.data, module->covfun.size);
}

/* Sets, for each function, 1 plus the offset of its entry, or 0. As in llvm-cov, the first wins. */
static int index_entries(struct llvm_module *module)
{
	_cleanup_(llvm_lookup_deinit) struct llvm_lookup lookup = {0};
	_cleanup_free_ uint32_t *offsets = calloc(module->function_count, sizeof(*offsets));
	struct cursor covmap =
		cursor_make("__llvm_covmap", module->covmap.data, module->covmap.size);
	struct cursor covfun = covfun_cursor(module);

	if (!offsets || llvm_lookup_init(&lookup, module) < 0)
		return -ENOMEM;
	cursor_seek(&covmap, 12);
	if (cursor_u32(&covmap) > NEWEST_COVMAP_VERSION)
		return -EBADMSG;
	while (cursor_left(&covfun)) {
		size_t offset = covfun.offset;
		struct entry entry = read_entry(&covfun);

		if (!entry.body_hash && is_placeholder(entry.encoded))
			continue;
		for (struct llvm_search search = {.name_hash = entry.name_hash};
		     llvm_lookup_next(&lookup, &search);)
			if (!offsets[search.function] &&
			    llvm_module_body_hash(module, search.function) == entry.body_hash)
				offsets[search.function] = offset + 1;
	}
	module->mapping_offsets = TAKE_PTR(offsets);
	return 0;
}

int llvm_mapping_load(struct llvm_mapping *mapping, struct llvm_module *module, size_t function)
{
	struct cursor covfun = covfun_cursor(module);
	int r = module->mapping_offsets ? 0 : index_entries(module);

	if (r < 0)
		return r;
	if (!module->mapping_offsets[function])
		return -ENOENT;
	cursor_seek(&covfun, module->mapping_offsets[function] - 1);

	struct entry entry = read_entry(&covfun);

	mapping->files_hash = entry.files_hash;
	if (covfun.failed)
		return -EBADMSG;
	return llvm_mapping_decode(mapping, entry.encoded,
				   module->functions[function].counter_count);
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
