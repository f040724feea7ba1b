/*
 * The agent's mapping of a spare (see spares.h), through which it reads the counters and zeroes
 * them.
 *
 * Mapped pages count as the agent's memory. So unless the spares are small, a window of pages is
 * mapped just before it is used, and unmapped just after.
 */
#pragma once

#include "runtime/counters/protocol.h"
#include "toolchain/toolchain.h"

struct spare_memory {
	uint8_t *room;	/* the addresses that are reserved for it */
	uint8_t *bytes; /* the whole memfd */
	size_t size;
	bool was_collapsed; /* into huge pages, or that was tried */
	bool stays_mapped;
	/* Otherwise, the offsets between which its pages are mapped now. */
	uint64_t window_start, window_end;
};

/* Maps the `size` bytes of the memfd. Returns false on failure. */
bool spare_memory_init(struct spare_memory *memory, int fd, size_t size);
void spare_memory_deinit(struct spare_memory *memory);

static inline bool spare_memory_has(const struct spare_memory *memory, uint64_t offset,
				    uint64_t size)
{
	return offset + size <= memory->size;
}

/*
 * Appends the words of the next part of a section, which is at `offset`, and zeroes them while they
 * are in the cache. That part has up to *bytes, and sets it to its size. 0 or a negative errno.
 */
int spare_memory_take(struct spare_memory *memory, uint64_t offset, struct section section,
		      uint64_t *bytes, struct snapshot *words);
/*
 * Makes the memfd `fd` all zeros again, after the region of `message`. With `has_counts` false,
 * spare_memory_take() has been through the counters. Returns false on failure.
 */
bool spare_memory_clean(struct spare_memory *memory, int fd, const struct protocol_message *message,
			bool has_counts);
