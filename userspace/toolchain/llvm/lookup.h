/*
 * An index from 64-bit hashes to numbers. LLVM's sections refer to each other by hash: to a
 * function by the hash of its name, and to a translation unit by the hash of its list of files.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Items are numbered from 0 in the order of llvm_lookup_add(). Several may have the same key. */
struct llvm_lookup {
	uint32_t *buckets; /* 1 plus the newest item in each bucket, or 0 */
	struct llvm_lookup_item {
		uint64_t key;
		uint32_t next; /* 1 plus the next older item in the bucket, or 0 */
	} * items;
	size_t count;
	uint64_t multiplier; /* unpredictable, so that no file can aim its keys at one bucket */
	unsigned shift;
};

/* The state of a search. Start it as {.key = ...}, and then call llvm_lookup_next(). */
struct llvm_search {
	uint64_t key;
	bool has_begun;
	size_t item; /* the number of the item that was found last */
};

/* Makes room for `capacity` items, which is below 2^32. 0 or -ENOMEM. */
int llvm_lookup_init(struct llvm_lookup *lookup, size_t capacity);
void llvm_lookup_deinit(struct llvm_lookup *lookup);
/* Adds the next item. The table never grows, so the caller must stay within `capacity`. */
void llvm_lookup_add(struct llvm_lookup *lookup, uint64_t key);
/* Sets search->item to the next item that has the key, newest first. False when none is left. */
bool llvm_lookup_next(const struct llvm_lookup *lookup, struct llvm_search *search);
