#include "source/process/loads.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "source/process/perf_ring.h"

/* A process takes about 500 bytes. All of a user's rings share 512 KiB a CPU and `ulimit -l`. */
#define WANTED_RING_BYTES (256 << 10)
#define SMALLEST_RING_BYTES (64 << 10)

/* The records that are read. Each ends with its time. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[PATH_MAX + 16];
	} map;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		char name[16];
	} name;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent_pid, tid, parent_tid;
	} task;
	struct {
		struct perf_event_header header;
		uint64_t id, count;
	} lost;
};

static int open_ring(struct loads *loads, int pid, int cpu, size_t bytes)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.exclude_kernel = true,
		.exclude_hv = true,
		.disabled = true,
		.enable_on_exec = true,
		.inherit = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		/* At once, because a file can be removed soon after it has run. */
		.watermark = true,
		.wakeup_watermark = 1,
	};
	_cleanup_close_ int fd =
		syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	/* By edge, since an event whose processes have all gone is readable for ever. */
	struct epoll_event wake = {.events = EPOLLIN | EPOLLET};

	if (fd < 0 || epoll_ctl(loads->epoll_fd, EPOLL_CTL_ADD, fd, &wake) < 0)
		return -errno;

	int r = perf_ring_init(&loads->rings[loads->ring_count], fd, bytes / getpagesize());

	if (r < 0)
		return r;
	loads->ring_count++;
	fd = -1;
	return 0;
}

static int open_rings(struct loads *loads, int pid, size_t bytes)
{
	long cpus = sysconf(_SC_NPROCESSORS_CONF);

	loads->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (loads->epoll_fd < 0)
		return -errno;
	loads->rings = calloc(cpus, sizeof(*loads->rings));
	if (!loads->rings)
		return -ENOMEM;
	for (int cpu = 0; cpu < cpus; cpu++) {
		int r = open_ring(loads, pid, cpu, bytes);

		/* ENODEV is for a CPU that is offline. */
		if (r < 0 && r != -ENODEV)
			return r;
	}
	return loads->ring_count ? 0 : -ENODEV;
}

int loads_open(struct loads *loads, int pid)
{
	int r = open_rings(loads, pid, WANTED_RING_BYTES);

	if (r == -EPERM || r == -ENOMEM) {
		loads_close(loads);
		r = open_rings(loads, pid, SMALLEST_RING_BYTES);
	}
	if (r < 0)
		loads_close(loads);
	return r;
}

void loads_close(struct loads *loads)
{
	while (loads->ring_count)
		perf_ring_deinit(&loads->rings[--loads->ring_count]);
	free(TAKE_PTR(loads->rings));
	cleanup_close(&loads->epoll_fd);
}

static struct recent_process *recent_process(struct loads *loads, uint32_t pid)
{
	struct recent_process *process = &loads->recent[pid % LOADS_RECENT_PROCESSES];

	if (process->pid != (int)pid)
		*process = (struct recent_process){.pid = pid, .name = "?"};
	return process;
}

static void handle_map(struct loads *loads, const union record *record, uint64_t time_ns)
{
	struct recent_process *process = recent_process(loads, record->map.pid);
	struct load load = {
		.pid = record->map.pid,
		.process_name = process->name,
		.time_ns = time_ns,
		.map.start = record->map.start,
		.map.end = record->map.start + record->map.size,
		.map.offset = record->map.offset,
		/* Not the device: on overlayfs, many kernels give that of the layer beneath. */
		.map.inode = record->map.inode,
		.map.is_writable = record->map.protection & PROT_WRITE,
		.map.is_executable = record->map.protection & PROT_EXEC,
		.map.is_shared = record->map.flags & MAP_SHARED,
		.map.path = record->map.path,
		.generation = record->map.generation,
	};

	process->load_ns = time_ns;
	if (proc_map_is_code(&load.map))
		loads->handle_load(loads->context, &load);
}

static void handle_exec(struct loads *loads, const union record *record, uint64_t time_ns)
{
	struct recent_process *process = recent_process(loads, record->name.pid);

	snprintf(process->name, sizeof(process->name), "%.15s", record->name.name);
	process->exec_ns = time_ns;
}

static void handle_fork(struct loads *loads, const union record *record)
{
	struct recent_process child = *recent_process(loads, record->task.parent_pid);

	child.pid = record->task.pid;
	child.exec_ns = 0;
	*recent_process(loads, record->task.pid) = child;
}

/* An exec always maps the program. Where none was seen, the "exit" is only that of the event. */
static void handle_exit(struct loads *loads, const union record *record)
{
	const struct recent_process *process = recent_process(loads, record->task.pid);

	if (process->exec_ns > process->load_ns)
		loads->handle_escape(loads->context, process->pid, process->name);
}

static void handle_record(struct loads *loads, const union record *record, uint64_t time_ns)
{
	switch (record->header.type) {
	case PERF_RECORD_MMAP2:
		handle_map(loads, record, time_ns);
		break;
	case PERF_RECORD_COMM:
		if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
			handle_exec(loads, record, time_ns);
		break;
	case PERF_RECORD_FORK:
		if (record->task.pid == record->task.tid)
			handle_fork(loads, record);
		break;
	case PERF_RECORD_EXIT:
		if (record->task.pid == record->task.tid)
			handle_exit(loads, record);
		break;
	case PERF_RECORD_LOST:
		loads->lost_count += record->lost.count;
		break;
	}
}

/* The ring whose next record is the earliest, or NULL. */
static struct perf_ring *earliest_ring(const struct loads *loads, uint64_t *earliest_ns)
{
	struct perf_ring *earliest = NULL;

	for (size_t i = 0; i < loads->ring_count; i++) {
		size_t size = perf_ring_next_size(&loads->rings[i]);
		uint64_t time_ns;

		if (!size)
			continue;
		perf_ring_copy(&loads->rings[i], size - sizeof(time_ns), &time_ns, sizeof(time_ns));
		if (!earliest || time_ns < *earliest_ns) {
			earliest = &loads->rings[i];
			*earliest_ns = time_ns;
		}
	}
	return earliest;
}

/* The kernel tells of lost records only before the next one that fits, and there may be none. */
static bool may_have_overflowed(const struct perf_ring *ring)
{
	return ring->head - ring->tail + sizeof(union record) > ring->page->data_size;
}

bool loads_drain(struct loads *loads)
{
	struct epoll_event edges[64];
	uint64_t time_ns = 0;
	union record record;
	bool any = false;

	if (!loads->ring_count)
		return false;
	epoll_wait(loads->epoll_fd, edges, ARRAY_SIZE(edges), 0);
	for (size_t i = 0; i < loads->ring_count; i++) {
		any |= perf_ring_begin(&loads->rings[i]);
		loads->lost_count += may_have_overflowed(&loads->rings[i]);
	}
	for (struct perf_ring *ring; (ring = earliest_ring(loads, &time_ns));) {
		perf_ring_copy(ring, 0, &record, MIN(perf_ring_next_size(ring), sizeof(record)));
		perf_ring_advance(ring);
		handle_record(loads, &record, time_ns);
	}
	return any;
}
