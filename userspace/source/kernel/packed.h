/*
 * Memory that is kept as small, shared chunks.
 *
 * A struct snapshot takes 16 bytes for each word, and belongs to one owner. That is too much for
 * the baselines of many children that differ in a few pages. A packed chunk takes one byte for each
 * word while the counts are small, and any number of lists can hold it.
 */
#pragma once

#include <stdbool.h>

#include "bpf/records.h"
#include "toolchain/snapshot.h"

#define CHUNK_WORDS (CHUNK_BYTES / 8)

/* It never changes once it is made. */
struct packed_chunk {
	uint64_t address;
	uint32_t holds;
	uint16_t count;		    /* of the words that are not zero */
	uint8_t width;		    /* of each of those, in bytes */
	bool is_summed;		    /* its content is not here, but in a sum; see sums.h */
	uint8_t masks[CHUNK_LINES]; /* for each line, a bit for each word that is not zero */
	uint8_t values[];
};

struct packed {
	struct packed_chunk **chunks; /* by rising address */
	size_t count;
	size_t capacity;
};

/* `lines` holds only the lines in `line_mask`. The caller holds the result, which may be NULL. */
struct packed_chunk *packed_chunk_create(uint64_t address, uint64_t line_mask, const void *lines);
/* Accepts NULL. */
void packed_chunk_release(struct packed_chunk *chunk);
void packed_chunk_release_p(struct packed_chunk **chunk);
/* Adds the chunk's words to those in `words`. */
void packed_chunk_add_to(const struct packed_chunk *chunk, uint64_t words[CHUNK_WORDS]);

void packed_deinit(struct packed *packed);
/* The functions below that return an int return 0 or -ENOMEM. */
int packed_copy(struct packed *copy, const struct packed *packed);
/* Holds the chunk, in place of any other at its address. */
int packed_put(struct packed *packed, struct packed_chunk *chunk);
/* Puts a new chunk with these words, even if they are all zeros. */
int packed_put_words(struct packed *packed, uint64_t address, const uint64_t words[CHUNK_WORDS]);
struct packed_chunk *packed_find(const struct packed *packed, uint64_t address);
void packed_remove(struct packed *packed, uint64_t address);

/* A walk over the chunks in which two lists differ. It leaves out those that `now` has summed. */
struct difference {
	const struct packed *before, *now;
	uint64_t bias; /* is taken off the chunks' addresses */
	/* The latest slice. */
	struct snapshot words_before, words_now;
	size_t next_before, next_now;
};

void difference_deinit(struct difference *difference);
/* Moves to the next slice, of bounded size. Returns 1, or 0 when there is none, or -ENOMEM. */
int difference_next(struct difference *difference);

/* Moves all of `packed` into `words`, which has no word from the first chunk to the last. */
int packed_unpack(struct packed *packed, uint64_t bias, struct snapshot *words);
