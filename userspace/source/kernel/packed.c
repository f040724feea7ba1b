#include "source/kernel/packed.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"

#define LINE_WORDS (LINE_BYTES / 8)
/* Small enough for a slice to stay in the cache. */
#define SLICE_WORDS 8192
/* A value is read and written as a whole word, so the last one needs room after it. */
#define SLACK_BYTES 8

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value is the first bytes of its word");

static size_t content_bytes(const struct packed_chunk *chunk)
{
	return sizeof(chunk->masks) + (size_t)chunk->count * chunk->width;
}

struct packed_chunk *packed_chunk_create(uint64_t address, uint64_t line_mask, const void *lines)
{
	struct packed_chunk head = {.address = address, .holds = 1};
	uint64_t values[CHUNK_WORDS + 1], bits = 1;
	const uint64_t *line = lines;
	size_t count = 0;

	for (; line_mask; line_mask &= line_mask - 1, line += LINE_WORDS) {
		unsigned mask = 0;

#pragma GCC unroll 8
		for (int i = 0; i < LINE_WORDS; i++) {
			values[count] = line[i];
			count += line[i] != 0;
			mask |= (line[i] != 0) << i;
			bits |= line[i];
		}
		head.masks[__builtin_ctzll(line_mask)] = mask;
	}

	size_t width = 8 - __builtin_clzll(bits) / 8;
	struct packed_chunk *chunk = malloc(sizeof(head) + count * width + SLACK_BYTES);

	if (!chunk)
		return NULL;
	head.count = count;
	head.width = width;
	*chunk = head;
	memset(chunk->values + count * width, 0, SLACK_BYTES);
	for (size_t i = 0; i < count; i++)
		memcpy(chunk->values + i * width, &values[i], sizeof(*values));
	return chunk;
}

void packed_chunk_release(struct packed_chunk *chunk)
{
	if (chunk && !--chunk->holds)
		free(chunk);
}

void packed_chunk_release_p(struct packed_chunk **chunk)
{
	packed_chunk_release(TAKE_PTR(*chunk));
}

/* Writes the chunk's `count` words to `out`, as though the chunk were at `address`. */
static void list_words(const struct packed_chunk *chunk, uint64_t address, struct word *out)
{
	size_t width = chunk->width;
	uint64_t value_bits = UINT64_MAX >> (64 - 8 * width);
	const uint8_t *next = chunk->values;

	for (size_t first = 0; first < CHUNK_WORDS; first += 64) {
		uint64_t mask, value;

		memcpy(&mask, &chunk->masks[first / LINE_WORDS], sizeof(mask));
		for (; mask; mask &= mask - 1, next += width) {
			memcpy(&value, next, sizeof(value));
			*out++ = (struct word){address + 8 * (first + __builtin_ctzll(mask)),
					       value & value_bits};
		}
	}
}

void packed_chunk_add_to(const struct packed_chunk *chunk, uint64_t words[CHUNK_WORDS])
{
	struct word list[CHUNK_WORDS];

	list_words(chunk, 0, list);
	for (size_t i = 0; i < chunk->count; i++)
		words[list[i].address / 8] += list[i].value; /* NOLINT: `count` words were listed */
}

/* `chunk` may be NULL. */
static int append_words(struct snapshot *words, const struct packed_chunk *chunk, uint64_t bias)
{
	if (!chunk || !chunk->count)
		return 0;
	if (ARRAY_RESERVE(words->words, words->capacity, words->count + chunk->count) < 0)
		return -ENOMEM;
	list_words(chunk, chunk->address - bias, words->words + words->count);
	words->count += chunk->count;
	return 0;
}

void packed_deinit(struct packed *packed)
{
	for (size_t i = 0; i < packed->count; i++)
		packed_chunk_release(packed->chunks[i]);
	free(packed->chunks);
	*packed = (struct packed){0};
}

int packed_copy(struct packed *copy, const struct packed *packed)
{
	packed_deinit(copy);
	if (ARRAY_RESERVE(copy->chunks, copy->capacity, packed->count) < 0)
		return -ENOMEM;
	for (; copy->count < packed->count; copy->count++) {
		copy->chunks[copy->count] = packed->chunks[copy->count];
		copy->chunks[copy->count]->holds++;
	}
	return 0;
}

/* The index of the first chunk at or after `address`. */
static size_t seek(const struct packed *packed, uint64_t address)
{
	size_t low = 0, high = packed->count;

	if (!high || packed->chunks[high - 1]->address < address)
		return high;

	/* Where every chunk is there, the address tells the index. */
	uint64_t guess = (address - packed->chunks[0]->address) / CHUNK_BYTES;

	if (guess < high && packed->chunks[guess]->address == address)
		return guess;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (packed->chunks[middle]->address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_at(const struct packed *packed, size_t index, uint64_t address)
{
	return index < packed->count && packed->chunks[index]->address == address;
}

int packed_put(struct packed *packed, struct packed_chunk *chunk)
{
	size_t at = seek(packed, chunk->address);

	if (is_at(packed, at, chunk->address)) {
		chunk->holds++;
		packed_chunk_release(TAKE(packed->chunks[at], chunk));
		return 0;
	}
	if (ARRAY_RESERVE(packed->chunks, packed->capacity, packed->count + 1) < 0)
		return -ENOMEM;
	memmove(packed->chunks + at + 1, packed->chunks + at,
		(packed->count++ - at) * sizeof(void *));
	packed->chunks[at] = chunk;
	chunk->holds++;
	return 0;
}

int packed_put_words(struct packed *packed, uint64_t address, const uint64_t words[CHUNK_WORDS])
{
	_cleanup_(packed_chunk_release_p) struct packed_chunk *chunk =
		packed_chunk_create(address, UINT64_MAX, words);

	return chunk ? packed_put(packed, chunk) : -ENOMEM;
}

struct packed_chunk *packed_find(const struct packed *packed, uint64_t address)
{
	size_t at = seek(packed, address);

	return is_at(packed, at, address) ? packed->chunks[at] : NULL;
}

void packed_remove(struct packed *packed, uint64_t address)
{
	size_t at = seek(packed, address);

	if (!is_at(packed, at, address))
		return;
	packed_chunk_release(packed->chunks[at]);
	memmove(packed->chunks + at, packed->chunks + at + 1,
		(--packed->count - at) * sizeof(void *));
}

void difference_deinit(struct difference *difference)
{
	snapshot_deinit(&difference->words_before);
	snapshot_deinit(&difference->words_now);
}

static bool is_same(const struct packed_chunk *a, const struct packed_chunk *b)
{
	return a == b || (a && b && a->count == b->count && a->width == b->width &&
			  !memcmp(a->masks, b->masks, content_bytes(a)));
}

int difference_next(struct difference *walk)
{
	walk->words_before.count = walk->words_now.count = 0;
	while (walk->words_before.count + walk->words_now.count < SLICE_WORDS) {
		const struct packed_chunk *before = NULL, *now = NULL;

		if (walk->next_before < walk->before->count)
			before = walk->before->chunks[walk->next_before];
		if (walk->next_now < walk->now->count)
			now = walk->now->chunks[walk->next_now];
		if (!before && !now)
			break;
		if (before != now && before && now) {
			if (before->address < now->address)
				now = NULL;
			else if (now->address < before->address)
				before = NULL;
		}
		walk->next_before += before != NULL;
		walk->next_now += now != NULL;
		if (is_same(before, now) || (now && now->is_summed))
			continue;
		if (append_words(&walk->words_before, before, walk->bias) < 0 ||
		    append_words(&walk->words_now, now, walk->bias) < 0)
			return -ENOMEM;
	}
	return walk->words_before.count || walk->words_now.count;
}

int packed_unpack(struct packed *packed, uint64_t bias, struct snapshot *words)
{
	size_t total = 0;

	for (size_t i = 0; i < packed->count; i++)
		total += packed->chunks[i]->count;
	if (ARRAY_RESERVE(words->words, words->capacity, words->count + total) < 0)
		return -ENOMEM;
	if (total) {
		size_t at = snapshot_seek(words, packed->chunks[0]->address - bias);

		memmove(words->words + at + total, words->words + at,
			(words->count - at) * sizeof(*words->words));
		words->count += total;
		for (size_t i = 0; i < packed->count; at += packed->chunks[i++]->count)
			list_words(packed->chunks[i], packed->chunks[i]->address - bias,
				   words->words + at);
	}
	packed_deinit(packed);
	return 0;
}
