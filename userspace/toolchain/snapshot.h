/*
 * A snapshot: the words of a module's counter sections that differ from their initial value, in one
 * process at one instant. Its size follows what the process touched, not the module.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct word {
	uint64_t address; /* in the ELF file; a multiple of 8 */
	uint64_t value;	  /* XOR the section's initial value, and so never 0 */
};

struct snapshot {
	struct word *words; /* by rising address */
	size_t count;
	size_t capacity;
};

void snapshot_deinit(struct snapshot *snapshot);
int snapshot_copy(struct snapshot *copy, const struct snapshot *snapshot);

/* Appends one word, unless `value` is 0. 0, -ENOMEM, or -EINVAL when `address` does not rise. */
int snapshot_append(struct snapshot *snapshot, uint64_t address, uint64_t value);
/* Appends memory whose bytes began as `fill`. `address` and `size` are multiples of 8. */
int snapshot_append_memory(struct snapshot *snapshot, uint64_t address, const void *memory,
			   size_t size, uint8_t fill);

/* The index of the first word at or after `address`; `count` when there is none. */
size_t snapshot_seek(const struct snapshot *snapshot, uint64_t address);
/* The number of 1 to 8 bytes at any address, XOR its initial value. NULL is an empty snapshot. */
uint64_t snapshot_read(const struct snapshot *snapshot, uint64_t address, size_t size);

/* A run of a snapshot's words, to be read in order. */
struct word_range {
	const struct word *next;
	const struct word *end;
};

/* The words that hold any of these bytes. NULL is an empty snapshot. */
struct word_range snapshot_range(const struct snapshot *snapshot, uint64_t address, uint64_t size);

/* Drops the words before `address`, and returns the value there, or 0. */
static inline uint64_t word_range_advance(struct word_range *range, uint64_t address)
{
	while (range->next != range->end && range->next->address < address)
		range->next++;
	return range->next != range->end && range->next->address == address ? range->next->value
									    : 0;
}
