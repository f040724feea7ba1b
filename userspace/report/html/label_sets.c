#include "report/html/label_sets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* Set in a line's number during label_sets_add(), so that a line is counted once. */
#define IS_LISTED (1U << 31)

struct label_set {
	uint64_t *bits;
	size_t users; /* the lines that have this set; not counted for the empty set */
	/* During label_sets_add(): how many of them get the label, and the set that they go to. */
	size_t movers;
	uint32_t successor;
};

static int append_empty(struct label_sets *sets)
{
	if (sets->count >= IS_LISTED ||
	    ARRAY_RESERVE(sets->items, sets->capacity, sets->count + 1) < 0)
		return -ENOMEM;

	uint64_t *bits = calloc(sets->word_count, sizeof(*bits));

	if (!bits)
		return -ENOMEM;
	sets->items[sets->count++] = (struct label_set){.bits = bits};
	return 0;
}

int label_sets_init(struct label_sets *sets, size_t label_count)
{
	*sets = (struct label_sets){.word_count = label_count / 64 + 1};
	return append_empty(sets);
}

void label_sets_deinit(struct label_sets *sets)
{
	for (size_t i = 0; i < sets->count; i++)
		free(sets->items[i].bits);
	free(sets->items);
	*sets = (struct label_sets){0};
}

/* Gives the movers of a set their successor: the set itself if no line stays, or else a copy. */
static int choose_successor(struct label_sets *sets, uint32_t from, size_t label)
{
	size_t movers = sets->items[from].movers;
	uint32_t to = from;

	if (from == LABEL_SET_EMPTY || movers < sets->items[from].users) {
		if (append_empty(sets) < 0)
			return -ENOMEM;
		to = sets->count - 1;
		memcpy(sets->items[to].bits, sets->items[from].bits,
		       sets->word_count * sizeof(uint64_t));
		sets->items[to].users = movers;
		if (from != LABEL_SET_EMPTY)
			sets->items[from].users -= movers;
	}
	sets->items[to].bits[label / 64] |= 1ULL << label % 64;
	sets->items[from].successor = to;
	sets->items[from].movers = 0;
	return 0;
}

int label_sets_add(struct label_sets *sets, size_t label, uint32_t **lines, size_t count)
{
	size_t moving = 0;

	for (size_t i = 0; i < count; i++) {
		uint32_t *line = lines[i];

		if (*line & IS_LISTED || label_bits_has(sets->items[*line].bits, label))
			continue;
		sets->items[*line].movers++;
		*line |= IS_LISTED;
		lines[moving++] = line;
	}
	for (size_t i = 0; i < moving; i++) {
		uint32_t from = *lines[i] & ~IS_LISTED;

		if (sets->items[from].movers && choose_successor(sets, from, label) < 0)
			return -ENOMEM;
		*lines[i] = sets->items[from].successor;
	}
	return 0;
}

const uint64_t *label_sets_bits(const struct label_sets *sets, uint32_t set)
{
	return sets->items[set].bits;
}
