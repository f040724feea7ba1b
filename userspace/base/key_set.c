#include "base/key_set.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/macros.h"

#define FIRST_CAPACITY 64

void key_set_deinit(struct key_set *set)
{
	free(set->slots);
	*set = (struct key_set){0};
}

/* The slot that has the key, or else the empty one where it belongs. */
static uint64_t *find_slot(const struct key_set *set, uint64_t key)
{
	size_t at = key & (set->capacity - 1);

	while (set->slots[at] && set->slots[at] != key)
		at = (at + 1) & (set->capacity - 1);
	return &set->slots[at];
}

static int grow(struct key_set *set)
{
	struct key_set grown = {.count = set->count,
				.capacity = MAX(2 * set->capacity, FIRST_CAPACITY)};

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return -ENOMEM;
	for (size_t i = 0; i < set->capacity; i++)
		if (set->slots[i])
			*find_slot(&grown, set->slots[i]) = set->slots[i];
	free(set->slots);
	*set = grown;
	return 0;
}

int key_set_add(struct key_set *set, uint64_t key)
{
	if (2 * set->count >= set->capacity && grow(set) < 0)
		return -ENOMEM;

	uint64_t *slot = find_slot(set, MAX(key, 1));

	if (*slot)
		return 0;
	*slot = MAX(key, 1);
	set->count++;
	return 1;
}

bool key_set_has(const struct key_set *set, uint64_t key)
{
	return set->count && *find_slot(set, MAX(key, 1));
}

uint64_t key_of_text(const char *text)
{
	return XXH3_64bits(text, strlen(text));
}
