/*
 * Opening a perf event, and reading the ring through which it sends its records. To read, call
 * perf_ring_begin(), and then copy and advance until perf_ring_next_size() gives 0.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct perf_ring {
	int fd;
	int cpu; /* for its owner to set */
	struct perf_event_mmap_page *page;
	size_t page_count; /* of data */
	uint64_t head;	   /* the end of the records, as of perf_ring_begin() */
	uint64_t tail;	   /* the start of the next record */
};

/* perf_event_open(2), for any CPU if `cpu` is -1. Returns the descriptor, or a negative errno. */
int perf_open_event(struct perf_event_attr *attributes, int pid, int cpu);
int perf_open_cgroup_event(struct perf_event_attr *attributes, int cgroup_fd, int cpu);

/* Owns `fd` after a success. `page_count` is a power of two. 0 or a negative errno. */
int perf_ring_init(struct perf_ring *ring, int fd, size_t page_count);
void perf_ring_deinit(struct perf_ring *ring);

/* Takes note of the records that are there now. Returns whether there are any. */
bool perf_ring_begin(struct perf_ring *ring);
/* The size of the next record; 0 after the last that perf_ring_begin() noted. */
size_t perf_ring_next_size(const struct perf_ring *ring);
/* Copies `size` bytes, from `offset` in the next record. */
void perf_ring_copy(const struct perf_ring *ring, size_t offset, void *out, size_t size);
/* Gives the next record's room back to the kernel. */
void perf_ring_advance(struct perf_ring *ring);
