#include "toolchain/snapshot.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define LINE_WORDS 8

void snapshot_deinit(struct snapshot *snapshot)
{
	free(snapshot->words);
	*snapshot = (struct snapshot){0};
}

int snapshot_copy(struct snapshot *copy, const struct snapshot *snapshot)
{
	if (ARRAY_RESERVE(copy->words, copy->capacity, snapshot->count) < 0)
		return -ENOMEM;
	if (snapshot->count)
		memcpy(copy->words, snapshot->words, snapshot->count * sizeof(struct word));
	copy->count = snapshot->count;
	return 0;
}

int snapshot_append(struct snapshot *snapshot, uint64_t address, uint64_t value)
{
	return snapshot_append_memory(snapshot, address, &value, sizeof(value), 0);
}

static uint64_t load(const uint8_t *memory, size_t index)
{
	uint64_t word;

	memcpy(&word, memory + index * 8, sizeof(word));
	return word;
}

/* Whether a cache line of memory still has its initial value, as most lines do. */
static int line_is_initial(const uint8_t *line, uint64_t initial)
{
	typedef uint64_t pair __attribute__((vector_size(16), aligned(1), may_alias));
	const pair *pairs = (const pair *)line;
	pair any = (pairs[0] ^ initial) | (pairs[1] ^ initial) | (pairs[2] ^ initial) |
		   (pairs[3] ^ initial);

	return !(any[0] | any[1]);
}

int snapshot_append_memory(struct snapshot *snapshot, uint64_t address, const void *memory,
			   size_t size, uint8_t fill)
{
	uint64_t initial = fill * 0x0101010101010101ULL;
	size_t total = size / 8;

	if (address % 8 ||
	    (snapshot->count && address <= snapshot->words[snapshot->count - 1].address))
		return -EINVAL;
	for (size_t line = 0; line < total; line += LINE_WORDS) {
		size_t end = line + LINE_WORDS <= total ? line + LINE_WORDS : total;

		if (end - line == LINE_WORDS &&
		    line_is_initial((const uint8_t *)memory + line * 8, initial))
			continue;
		if (ARRAY_RESERVE(snapshot->words, snapshot->capacity,
				  snapshot->count + LINE_WORDS) < 0)
			return -ENOMEM;

		struct word *next = snapshot->words + snapshot->count;

		for (size_t i = line; i < end; i++) {
			uint64_t value = load(memory, i) ^ initial;

			*next = (struct word){address + i * 8, value};
			next += value != 0;
		}
		snapshot->count = next - snapshot->words;
	}
	return 0;
}

size_t snapshot_seek(const struct snapshot *snapshot, uint64_t address)
{
	size_t low = 0, high = snapshot->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (snapshot->words[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t snapshot_read(const struct snapshot *snapshot, uint64_t address, size_t size)
{
	uint64_t first = address & ~7ULL, pair[2] = {0}, value = 0;

	if (!snapshot)
		return 0;
	for (size_t i = snapshot_seek(snapshot, first);
	     i < snapshot->count && snapshot->words[i].address - first < sizeof(pair); i++)
		pair[(snapshot->words[i].address - first) / 8] = snapshot->words[i].value;
	memcpy(&value, (uint8_t *)pair + address % 8, size);
	return value;
}

struct word_range snapshot_range(const struct snapshot *snapshot, uint64_t address, uint64_t size)
{
	if (!snapshot || !snapshot->count || !size)
		return (struct word_range){0};
	return (struct word_range){snapshot->words + snapshot_seek(snapshot, address & ~7ULL),
				   snapshot->words + snapshot_seek(snapshot, address + size)};
}
