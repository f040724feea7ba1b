/*
 * The counters are inherited, and with inherit_stat each thread sends its own values as it exits.
 * Sending needs a ring, and the kernel gives an inherited event a ring only if the event is bound
 * to one CPU. So each event is opened once for each CPU.
 */
#include "source/process/events.h"

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

#include "source/process/perf_ring.h"

#define RING_PAGES 16

static const struct kind {
	const char *name;
	uint32_t type;
	uint64_t config;
} kinds[] = {
	{"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
	{"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
	{"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
	{"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
	{"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
	{"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
	{"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
	{"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
	{"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
	{"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
	{"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
	{"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
	{"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
};

struct event_ring {
	struct perf_ring ring;
	size_t event;
};

/* PERF_RECORD_READ; PERF_RECORD_LOST has its count where this has `value`. */
struct read_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t value;
	uint64_t time_ns;
};

static const struct kind *find_kind(const char *name, size_t length)
{
	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
		if (strlen(kind->name) == length && !strncmp(kind->name, name, length))
			return kind;
	return NULL;
}

int events_parse(struct events *events, const char *list, struct error *error)
{
	for (size_t length;; list += length + 1) {
		const struct kind *kind = find_kind(list, length = strcspn(list, ","));

		if (!kind) {
			error_write(error, 0, "unknown event '%.*s'; there are", (int)length, list);
			for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
				error_write(error, 0, "%s%s %s", error->text, i ? "," : "",
					    kinds[i].name);
			return -EINVAL;
		}
		if (events->count == PROCESS_MAX_EVENTS)
			return error_set(error, -EINVAL, "at most %d events can be counted",
					 PROCESS_MAX_EVENTS);
		events->names[events->count++] = kind->name;
		if (!list[length])
			return 0;
	}
}

static int open_event(const struct kind *kind, int pid, int cpu)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = kind->type,
		.config = kind->config,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.disabled = true,
		.enable_on_exec = true,
		.inherit = true,
		.inherit_stat = true,
	};
	int fd = syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	/*
	 * An ordinary user may count only in user space, so try that. Not for context switches and
	 * migrations, though: those happen in the kernel, and would always read 0.
	 */
	if (fd < 0 && errno == EACCES &&
	    (kind->type != PERF_TYPE_SOFTWARE || (kind->config != PERF_COUNT_SW_CONTEXT_SWITCHES &&
						  kind->config != PERF_COUNT_SW_CPU_MIGRATIONS))) {
		attributes.exclude_kernel = attributes.exclude_hv = true;
		fd = syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	}
	return fd < 0 ? -errno : fd;
}

static int explain(const struct kind *kind, int code, struct error *error)
{
	if (code == -EACCES || code == -EPERM)
		return error_set(error, code,
				 "no permission to count %s; use sudo, or lower "
				 "kernel.perf_event_paranoid",
				 kind->name);
	if (kind->type == PERF_TYPE_HARDWARE && (code == -ENOENT || code == -EOPNOTSUPP))
		return error_set(error, code,
				 "this machine has no PMU that counts %s, as is usual in a virtual "
				 "one; software events such as task-clock work anywhere",
				 kind->name);
	return error_system(error, code, "cannot count %s", kind->name);
}

/*
 * Gives the first task one extra event, so that its set of events differs from its descendants'.
 * When the kernel switches between tasks with the same events, it swaps their values by their place
 * in a list. The first task's list has another order than its descendants' lists, so the swap would
 * mix the events up.
 */
static int set_apart(struct events *events, int pid, struct error *error)
{
	struct perf_event_attr attributes = {.size = sizeof(attributes),
					     .type = PERF_TYPE_SOFTWARE,
					     .config = PERF_COUNT_SW_DUMMY,
					     .exclude_kernel = true,
					     .exclude_hv = true,
					     .use_clockid = true,
					     .clockid = CLOCK_MONOTONIC};

	events->marker_fd =
		syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return events->marker_fd < 0 ? error_system(error, -errno, "cannot count events") : 0;
}

int events_open(struct events *events, int pid, struct error *error)
{
	long cpus = events->count ? sysconf(_SC_NPROCESSORS_CONF) : 0;

	events->rings = calloc(events->count * cpus + 1, sizeof(*events->rings));
	if (!events->rings)
		return error_no_memory(error);
	for (size_t i = 0; i < events->count * cpus; i++) {
		const char *name = events->names[i / cpus];
		const struct kind *kind = find_kind(name, strlen(name));
		_cleanup_close_ int fd = open_event(kind, pid, i % cpus);

		/* A CPU that is offline. */
		if (fd == -ENODEV && i % cpus)
			continue;

		struct event_ring *ring = &events->rings[events->ring_count];
		int r = fd < 0 ? fd : perf_ring_init(&ring->ring, fd, RING_PAGES);

		if (r < 0)
			return explain(kind, r, error);
		fd = -1;
		ring->event = i / cpus;
		events->ring_count++;
	}
	return events->count ? set_apart(events, pid, error) : 0;
}

void events_deinit(struct events *events)
{
	for (size_t i = 0; i < events->ring_count; i++)
		perf_ring_deinit(&events->rings[i].ring);
	if (events->marker_fd > 0)
		close(events->marker_fd);
	free(events->rings);
}

static void handle_record(struct events *events, size_t event, struct tree *tree,
			  const struct read_record *record)
{
	if (record->header.type == PERF_RECORD_LOST)
		events->lost += record->value;
	if (record->header.type != PERF_RECORD_READ)
		return;

	struct process *process = tree_find_pid(tree, record->pid, record->time_ns);

	events->reported[event] += record->value;
	if (process)
		process->events[event] += record->value;
}

void events_drain(struct events *events, struct tree *tree, void (*between)(void *context),
		  void *context)
{
	for (size_t i = 0; i < events->ring_count; i++) {
		struct perf_ring *ring = &events->rings[i].ring;
		struct read_record record;

		if (perf_ring_begin(ring))
			between(context);
		while (perf_ring_next_size(ring)) {
			perf_ring_copy(ring, 0, &record, sizeof(record));
			perf_ring_advance(ring);
			handle_record(events, events->rings[i].event, tree, &record);
		}
	}
}

void events_settle(struct events *events, struct process *root)
{
	uint64_t totals[PROCESS_MAX_EVENTS] = {0}, value;

	for (size_t i = 0; i < events->ring_count; i++)
		if (read(events->rings[i].ring.fd, &value, sizeof(value)) == sizeof(value))
			totals[events->rings[i].event] += value;
	for (size_t i = 0; i < events->count; i++)
		root->events[i] += totals[i] - MIN(totals[i], events->reported[i]);
}
