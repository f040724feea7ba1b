/* The ring through which a perf event sends its records. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *page;
	size_t page_count; /* of data */
	uint64_t head, tail;
};

/* Takes over `fd`, unless it fails. `page_count` is a power of two. 0 or a negative errno. */
int perf_ring_init(struct perf_ring *ring, int fd, size_t page_count);
void perf_ring_deinit(struct perf_ring *ring);

/* Takes note of the records that are there now. Returns whether there are any. */
bool perf_ring_begin(struct perf_ring *ring);
/* The size of the next of those records; 0 after the last. */
size_t perf_ring_next_size(const struct perf_ring *ring);
/* Copies `size` bytes, from `offset` in the next record. */
void perf_ring_copy(const struct perf_ring *ring, size_t offset, void *out, size_t size);
/* Gives the next record's room back to the kernel. */
void perf_ring_advance(struct perf_ring *ring);
