#include "jit/tree_events.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/cursor.h"

#define RING_BYTES (256 << 10)
#define MAX_PASSES 8

struct tree_ring {
	int fd;
	struct perf_event_mmap_page *page;
};

static size_t mapped_bytes(void)
{
	return RING_BYTES + sysconf(_SC_PAGESIZE);
}

static int open_ring(struct tree_events *events, pid_t root, int cpu, int epoll_fd)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.inherit = 1,
		.exclude_kernel = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	_cleanup_close_ int fd = perf_event_open(&attributes, root, cpu);
	struct epoll_event wake = {.events = EPOLLIN | EPOLLET};

	if (fd < 0)
		return errno == ENODEV ? 0 : -errno; /* the CPU is offline */

	void *page = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return -errno;

	int r = epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &wake) < 0 ? -errno : 0;

	events->rings[events->ring_count++] = (struct tree_ring){TAKE_FD(fd), page};
	return r;
}

int tree_events_init(struct tree_events *events, pid_t root, int epoll_fd)
{
	int cpus = sysconf(_SC_NPROCESSORS_CONF), r = 0;

	*events = (struct tree_events){.rings = calloc(cpus, sizeof(*events->rings))};
	if (!events->rings)
		return -ENOMEM;
	for (int cpu = 0; !r && cpu < cpus; cpu++)
		r = open_ring(events, root, cpu, epoll_fd);
	return r;
}

static void clear(struct tree_events *events)
{
	while (events->count)
		free(events->list[--events->count].path);
}

void tree_events_deinit(struct tree_events *events)
{
	clear(events);
	for (size_t i = 0; i < events->ring_count; i++) {
		munmap(events->rings[i].page, mapped_bytes());
		close(events->rings[i].fd);
	}
	free(events->rings);
	free(events->list);
}

static void add_record(struct tree_events *events, struct cursor record)
{
	struct tree_event event = {.kind = TREE_END};
	struct perf_event_header header;
	struct perf_task task;

	cursor_copy(&record, &header, sizeof(header));
	if (header.type == PERF_RECORD_MMAP2) {
		cursor_copy(&record, &event.mapping, sizeof(event.mapping));
		if (!event.mapping.file.inode)
			return;
		event.kind = TREE_MAP;
		event.pid = event.mapping.pid;
		event.path = strdup(cursor_string(&record));
	} else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
		cursor_copy(&record, &task, sizeof(task));
		if (task.pid != task.tid)
			return;
		event.kind = header.type == PERF_RECORD_FORK ? TREE_FORK : TREE_END;
		event.pid = task.pid;
		event.parent_pid = task.parent_pid;
	} else if (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		event.pid = cursor_u32(&record);
	} else {
		cursor_u64(&record);
		events->lost += header.type == PERF_RECORD_LOST ? cursor_u64(&record) : 0;
		return;
	}
	cursor_seek(&record, header.size - sizeof(event.time_ns));
	event.time_ns = cursor_u64(&record);
	if ((event.kind == TREE_MAP && !event.path) ||
	    ARRAY_RESERVE(events->list, events->capacity, events->count + 1) < 0) {
		free(event.path);
		events->lost++;
		return;
	}
	events->list[events->count++] = event;
}

/* False if it was empty. */
static bool drain(struct tree_events *events, struct perf_event_mmap_page *page)
{
	const uint8_t *data = (uint8_t *)page + page->data_offset;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
	uint8_t record[UINT16_MAX];

	if (head == tail)
		return false;
	for (size_t size; tail < head; tail += size) {
		size_t offset = tail % RING_BYTES;

		size = ((const struct perf_event_header *)(data + offset))->size;

		size_t first = MIN(size, RING_BYTES - offset);

		memcpy(record, data + offset, first);
		memcpy(record + first, data, size - first);
		add_record(events, cursor_make("a perf record", record, size));
	}
	__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
	return true;
}

static int compare_times(const void *left, const void *right)
{
	const struct tree_event *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns);
}

void tree_events_read(struct tree_events *events)
{
	bool found = true;

	clear(events);
	/* Once a whole pass finds nothing, no event is missing that led to one already read. */
	for (int pass = 0; found && pass < MAX_PASSES; pass++) {
		found = false;
		for (size_t i = 0; i < events->ring_count; i++)
			found |= drain(events, events->rings[i].page);
	}
	if (events->count)
		qsort(events->list, events->count, sizeof(*events->list), compare_times);
}
