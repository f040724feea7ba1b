/* A growing set of 64-bit hashes, which takes 8 to 32 bytes for each. Start it zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key_set {
	uint64_t *slots; /* 0 is an empty one */
	size_t count;
	size_t capacity; /* a power of 2, or 0 */
};

void key_set_deinit(struct key_set *set);

/* Returns 1 if the key is new, 0 if the set had it, or -ENOMEM. Keys 0 and 1 are the same key. */
int key_set_add(struct key_set *set, uint64_t key);
bool key_set_has(const struct key_set *set, uint64_t key);

/* A key for a string. */
uint64_t key_of_text(const char *text);
