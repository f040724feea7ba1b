/*
 * A set of labels for each line, in little memory.
 *
 * A bitmap for each line would take a gigabyte for a million lines and 10,000 labels. But lines
 * that always run together have the same labels, so they share one bitmap. All lines begin in the
 * empty set. A label that reaches every line of a set is added in place; one that reaches only some
 * of them splits the set in two.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number of the empty set. */
#define LABEL_SET_EMPTY 0

struct label_sets {
	struct label_set *items;
	size_t count, capacity;
	size_t word_count; /* of each bitmap */
};

/* Labels are numbered from 0. 0 or -ENOMEM. Call label_sets_deinit() even after a failure. */
int label_sets_init(struct label_sets *sets, size_t label_count);
void label_sets_deinit(struct label_sets *sets);

/*
 * Adds a label to some lines. Each of `lines` points to a line's set number, which this may change.
 * A line may be listed twice. The array itself is overwritten. 0, or -ENOMEM, after which the sets
 * can only be freed.
 */
int label_sets_add(struct label_sets *sets, size_t label, uint32_t **lines, size_t count);

/* The `word_count` words of a set's bitmap. */
const uint64_t *label_sets_bits(const struct label_sets *sets, uint32_t set);

static inline bool label_bits_has(const uint64_t *bits, size_t label)
{
	return bits[label / 64] >> label % 64 & 1;
}
