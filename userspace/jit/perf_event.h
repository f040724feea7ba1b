/* The records of perf's ring buffers and files that are read here, and the call that opens one. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* PERF_RECORD_MMAP2. Followed by the path, padded to 8 bytes, and then the sample's ids. */
struct perf_mapping {
	uint32_t pid;
	uint32_t tid;
	uint64_t address;
	uint64_t size;
	uint64_t file_offset;
	struct perf_file_id {
		uint32_t major;
		uint32_t minor;
		uint64_t inode;
		uint64_t generation;
	} file;
	uint32_t protection;
	uint32_t flags;
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT, for threads too. */
struct perf_task {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
	uint64_t time_ns;
};

static inline int perf_event_open(struct perf_event_attr *attributes, pid_t pid, int cpu)
{
	attributes->size = sizeof(*attributes);
	return syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}
