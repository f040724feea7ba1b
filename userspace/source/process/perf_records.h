/* The bodies of two perf records, which are the same in a ring and in a perf.data file. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* PERF_RECORD_MMAP2. Followed by the path, padded to 8 bytes, and then the sample's ids. */
struct perf_mapping {
	uint32_t pid;
	uint32_t tid;
	uint64_t address;
	uint64_t size;
	uint64_t file_offset;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t generation;
	uint32_t protection;
	uint32_t flags;
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. There is one of each for every thread. */
struct perf_task {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
	uint64_t time_ns;
};

_Static_assert(sizeof(struct perf_mapping) == 64 && sizeof(struct perf_task) == 24,
	       "the layout is the kernel's");
