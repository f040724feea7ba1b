#include "source/process/tree_events.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "source/process/perf_records.h"
#include "source/process/perf_ring.h"

/*
 * The records of one process take about 500 bytes. All of a user's rings together may lock 512 KiB
 * for each CPU, plus what `ulimit -l` allows.
 */
#define WANTED_RING_BYTES (256 << 10)
#define SMALLEST_RING_BYTES (64 << 10)
#define MAX_PASSES 8

/* What the events that own the rings are put on. */
struct subject {
	enum {
		SUBJECT_COMMAND,
		SUBJECT_CGROUP,
		SUBJECT_NONE
	} kind;
	int id; /* a pid, or a cgroup's descriptor */
};

static struct perf_event_attr make_attributes(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		/* Each record then ends with its time. */
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.exclude_kernel = true,
		.exclude_hv = true,
		.inherit = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		/* Wake at once, because a file can be removed soon after it has run. */
		.watermark = true,
		.wakeup_watermark = 1,
	};
}

static int open_event(struct subject subject, int cpu)
{
	struct perf_event_attr attributes = make_attributes();

	if (subject.kind == SUBJECT_CGROUP)
		return perf_open_cgroup_event(&attributes, subject.id, cpu);
	attributes.disabled = true;
	attributes.enable_on_exec = subject.kind == SUBJECT_COMMAND;
	attributes.inherit = subject.kind == SUBJECT_COMMAND;
	return perf_open_event(&attributes, subject.id, cpu);
}

static int open_ring(struct tree_events *events, struct subject subject, int cpu, size_t bytes)
{
	_cleanup_close_ int fd = open_event(subject, cpu);
	/* Edge-triggered, since an event whose processes have all gone is readable for ever. */
	struct epoll_event wake = {.events = EPOLLIN | EPOLLET};

	if (fd < 0)
		return fd;
	if (epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, fd, &wake) < 0)
		return -errno;

	int r = perf_ring_init(&events->rings[events->ring_count], fd, bytes / getpagesize());

	if (r < 0)
		return r;
	events->rings[events->ring_count++].cpu = cpu;
	fd = -1;
	return 0;
}

static int open_rings(struct tree_events *events, struct subject subject, size_t bytes)
{
	long cpus = sysconf(_SC_NPROCESSORS_CONF);

	*events = (struct tree_events){.epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
	if (events->epoll_fd < 0)
		return -errno;
	events->rings = calloc(cpus, sizeof(*events->rings));
	if (!events->rings)
		return -ENOMEM;
	for (int cpu = 0; cpu < cpus; cpu++) {
		int r = open_ring(events, subject, cpu, bytes);

		/* ENODEV is for a CPU that is offline. */
		if (r < 0 && r != -ENODEV)
			return r;
	}
	return events->ring_count ? 0 : -ENODEV;
}

static int open_subject(struct tree_events *events, struct subject subject)
{
	int r = open_rings(events, subject, WANTED_RING_BYTES);

	if (r == -EPERM || r == -ENOMEM) {
		tree_events_close(events);
		r = open_rings(events, subject, SMALLEST_RING_BYTES);
	}
	if (r < 0)
		tree_events_close(events);
	return r;
}

int tree_events_open(struct tree_events *events, int pid)
{
	return open_subject(events, (struct subject){SUBJECT_COMMAND, pid});
}

int tree_events_open_cgroup(struct tree_events *events, int cgroup_fd)
{
	return open_subject(events, (struct subject){SUBJECT_CGROUP, cgroup_fd});
}

/* The rings belong to events on this very thread, which are never switched on. */
int tree_events_open_empty(struct tree_events *events)
{
	return open_subject(events, (struct subject){SUBJECT_NONE, 0});
}

int tree_events_add_thread(struct tree_events *events, int tid)
{
	if (ARRAY_RESERVE(events->thread_fds, events->thread_fd_capacity,
			  events->thread_fd_count + events->ring_count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < events->ring_count; i++) {
		struct perf_event_attr attributes = make_attributes();
		_cleanup_close_ int fd = perf_open_event(&attributes, tid, events->rings[i].cpu);

		if (fd < 0)
			return fd;
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, events->rings[i].fd) < 0)
			return -errno;
		events->thread_fds[events->thread_fd_count++] = TAKE_FD(fd);
	}
	return 0;
}

void tree_events_close(struct tree_events *events)
{
	while (events->thread_fd_count)
		close(events->thread_fds[--events->thread_fd_count]);
	free(TAKE_PTR(events->thread_fds));
	while (events->ring_count)
		perf_ring_deinit(&events->rings[--events->ring_count]);
	free(TAKE_PTR(events->rings));
	cleanup_close(&events->epoll_fd);
}

/* Takes note of each ring's records. Returns whether any ring has grown since the last time. */
static bool note_new_records(struct tree_events *events)
{
	bool has_grown = false;

	for (size_t i = 0; i < events->ring_count; i++) {
		uint64_t earlier_head = events->rings[i].head;

		perf_ring_begin(&events->rings[i]);
		has_grown |= events->rings[i].head != earlier_head;
	}
	return has_grown;
}

/*
 * Whether the ring is too full for the longest record. The kernel reports lost records only before
 * the next record that fits, and no such record may come.
 */
static bool may_have_overflowed(const struct perf_ring *ring)
{
	return ring->head - ring->tail + TREE_EVENTS_MAX_RECORD_BYTES > ring->page->data_size;
}

bool tree_events_begin(struct tree_events *events)
{
	struct epoll_event edges[64];
	int passes = 0;

	if (!events->ring_count)
		return false;
	epoll_wait(events->epoll_fd, edges, ARRAY_SIZE(edges), 0);
	/*
	 * A single pass could note a child's first event in one ring, and miss its fork in a ring
	 * that was looked at just before. A pass that finds nothing new rules that out.
	 */
	while (passes < MAX_PASSES && note_new_records(events))
		passes++;
	for (size_t i = 0; i < events->ring_count; i++)
		events->lost_count += may_have_overflowed(&events->rings[i]);
	return passes > 0;
}

/* The ring whose next record is the earliest, or NULL. */
static struct perf_ring *earliest_ring(const struct tree_events *events, uint64_t *earliest_ns)
{
	struct perf_ring *earliest = NULL;

	for (size_t i = 0; i < events->ring_count; i++) {
		struct perf_ring *ring = &events->rings[i];
		size_t size = perf_ring_next_size(ring);
		uint64_t time_ns;

		if (!size)
			continue;
		perf_ring_copy(ring, size - sizeof(time_ns), &time_ns, sizeof(time_ns));
		if (!earliest || time_ns < *earliest_ns) {
			earliest = ring;
			*earliest_ns = time_ns;
		}
	}
	return earliest;
}

static bool read_mapping(struct cursor *body, struct tree_event *event)
{
	struct perf_mapping mapping;

	cursor_copy(body, &mapping, sizeof(mapping));
	event->pid = mapping.pid;
	event->tid = mapping.tid;
	event->generation = mapping.generation;
	event->map = (struct proc_map){
		.start = mapping.address,
		.end = mapping.address + mapping.size,
		.offset = mapping.file_offset,
		.device = makedev(mapping.major, mapping.minor),
		.inode = mapping.inode,
		.is_writable = mapping.protection & PROT_WRITE,
		.is_executable = mapping.protection & PROT_EXEC,
		.is_shared = mapping.flags & MAP_SHARED,
		.path = cursor_string(body),
	};
	event->kind = proc_map_is_code(&event->map) ? TREE_MAP : TREE_OTHER_MAP;
	return event->map.is_executable;
}

static void read_task(struct cursor *body, uint32_t type, struct tree_event *event)
{
	struct perf_task task;

	cursor_copy(body, &task, sizeof(task));
	event->pid = task.pid;
	event->tid = task.tid;
	event->parent_pid = task.parent_pid;
	if (type == PERF_RECORD_EXIT)
		event->kind = TREE_THREAD_EXIT;
	else if (task.pid == task.tid)
		event->kind = TREE_FORK;
	else
		event->kind = TREE_THREAD_START;
}

/* False for a record that is no event of ours. */
static bool read_record(struct tree_events *events, struct cursor record, struct tree_event *event)
{
	struct perf_event_header header;

	cursor_copy(&record, &header, sizeof(header));
	switch (header.type) {
	case PERF_RECORD_MMAP2:
		return read_mapping(&record, event);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		read_task(&record, header.type, event);
		return true;
	case PERF_RECORD_COMM:
		event->kind = TREE_EXEC;
		event->pid = cursor_u32(&record);
		event->tid = cursor_u32(&record);
		event->name = cursor_string(&record);
		/* Without this flag, a thread has only renamed itself. */
		return header.misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_LOST:
		cursor_u64(&record); /* the event's id */
		events->lost_count += cursor_u64(&record);
		return false;
	default:
		return false;
	}
}

bool tree_events_next(struct tree_events *events, struct tree_event *event)
{
	uint64_t time_ns = 0;

	for (struct perf_ring *ring; (ring = earliest_ring(events, &time_ns));) {
		size_t size = MIN(perf_ring_next_size(ring), sizeof(events->record));

		perf_ring_copy(ring, 0, events->record, size);
		perf_ring_advance(ring);
		*event = (struct tree_event){.time_ns = time_ns};
		if (read_record(events, cursor_make("a perf record", events->record, size), event))
			return true;
	}
	return false;
}
