#include "jit/watcher.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/types.h>
#include <sys/epoll.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "bpf/jit_records.h"
#include "jit/scribe.h"
#include "jit/tree_events.h"
#include "jit/uprobe.h"
#include "runtime/jit/gdb_format.h"

/* One hook in one process. */
struct probe {
	struct probe *next;
	const struct hook_file *file;
	uint64_t hook_address;
	struct uprobe_link *link;
};

/* The chunks that have come for one thread's registration. */
struct call {
	struct call *next;
	uint64_t thread;
	uint64_t time_ns;
	struct memory memory;
};

struct process {
	pid_t pid;
	struct probe *probes;
	struct call *calls;
	struct scribe scribe;
	UT_hash_handle hh;
};

struct watcher {
	struct dump_store *store;
	struct uprobe uprobe;
	struct ring_buffer *ring;
	int epoll_fd;
	struct tree_events events;
	struct hook_file *files;
	struct process *processes;
	uint64_t failures;
	struct error first_failure;
};

static void note_failure(struct watcher *watcher, int code, const char *what, pid_t pid)
{
	if (!watcher->failures++)
		error_system(&watcher->first_failure, code, "cannot %s process %d", what, pid);
}

static struct process *find_process(struct watcher *watcher, pid_t pid)
{
	struct process *process;

	HASH_FIND(hh, watcher->processes, &pid, sizeof(pid), process);
	return process;
}

static struct process *add_process(struct watcher *watcher, pid_t pid)
{
	struct process *process = calloc(1, sizeof(*process));

	if (!process)
		return NULL;
	process->pid = pid;
	process->scribe.store = watcher->store;
	HASH_ADD(hh, watcher->processes, pid, sizeof(pid), process);
	if (!HASH_ADD_FAILED(process))
		return process;
	free(process);
	return NULL;
}

static void end_call(struct process *process, struct call *call)
{
	LL_DELETE(process->calls, call);
	memory_deinit(&call->memory);
	free(call);
}

static void end_process(struct watcher *watcher, struct process *process)
{
	HASH_DEL(watcher->processes, process);
	while (process->calls)
		end_call(process, process->calls);
	while (process->probes) {
		struct probe *probe = process->probes;

		process->probes = probe->next;
		uprobe_detach(probe->link);
		free(probe);
	}
	scribe_deinit(&process->scribe);
	free(process);
}

static struct call *find_call(struct process *process, const struct jit_record *record)
{
	struct call *call;

	LL_SEARCH_SCALAR(process->calls, call, thread, record->thread);
	if (call && call->time_ns == record->time_ns)
		return call;
	if (call)
		end_call(process, call); /* its last record was lost */
	call = malloc(sizeof(*call));
	if (call) {
		*call = (struct call){.thread = record->thread,
				      .time_ns = record->time_ns,
				      .memory.pid = process->pid};
		LL_PREPEND(process->calls, call);
	}
	return call;
}

static int handle_record(void *context, void *data, size_t size _unused_)
{
	struct watcher *watcher = context;
	const struct jit_record *record = data;
	struct process *process = find_process(watcher, record->pid);

	if (!process)
		return 0;
	if (record->kind == JIT_RECORD_UNREGISTER) {
		scribe_unregister(&process->scribe, record->address);
		return 0;
	}

	struct call *call = find_call(process, record);
	int r = -ENOMEM;

	if (record->kind == JIT_RECORD_MEMORY) {
		if (call)
			memory_add(&call->memory, record->address,
				   ((struct jit_chunk *)data)->bytes, record->size);
		return 0;
	}
	if (call) {
		r = scribe_register(&process->scribe, &call->memory, record->address, record->size,
				    record->time_ns);
		end_call(process, call);
	}
	if (r < 0)
		note_failure(watcher, r, "describe an object of", process->pid);
	return 0;
}

/*
 * The list may be changing. What is added meanwhile comes from the probe as well, at its true time,
 * and an entry that was freed is no ELF file any more.
 */
static void catch_up(struct watcher *watcher, struct process *process, uint64_t descriptor_address,
		     uint64_t time_ns)
{
	struct gdb_descriptor descriptor;
	struct gdb_entry entry, *checkpoint = NULL;
	uint64_t steps = 0;

	if (!memory_fetch(process->pid, descriptor_address, &descriptor, sizeof(descriptor)))
		return;
	for (struct gdb_entry *at = descriptor.first;
	     at && at != checkpoint &&
	     memory_fetch(process->pid, (uint64_t)at, &entry, sizeof(entry));
	     at = entry.next) {
		struct memory memory = {.pid = process->pid};
		int r = scribe_register(&process->scribe, &memory, (uint64_t)entry.object,
					entry.size, time_ns);

		memory_deinit(&memory);
		if (r < 0 && r != -EFAULT && r != -ENOEXEC)
			note_failure(watcher, r, "describe an object of", process->pid);
		/* A list that loops comes back to one of these. */
		if (__builtin_popcountll(++steps) == 1)
			checkpoint = at;
	}
}

static void attach(struct watcher *watcher, const struct tree_event *event,
		   const struct hook_file *file, uint64_t hook_address)
{
	struct process *process =
		find_process(watcher, event->pid) ?: add_process(watcher, event->pid);
	struct probe *probe = NULL;

	if (process)
		LL_SEARCH_SCALAR(process->probes, probe, file, file);
	if (probe) {
		probe->hook_address = hook_address;
		return;
	}
	probe = process ? malloc(sizeof(*probe)) : NULL;
	if (!probe) {
		note_failure(watcher, -ENOMEM, "probe", event->pid);
		return;
	}
	*probe = (struct probe){.file = file, .hook_address = hook_address};

	int r = uprobe_attach(&watcher->uprobe, event->pid, file, &probe->link);

	if (r < 0 && r != -ESRCH)
		note_failure(watcher, r, "probe", event->pid);
	/* Kept even so, for the process's children. */
	LL_PREPEND(process->probes, probe);
	if (probe->link)
		catch_up(watcher, process, hook_address + file->descriptor_distance,
			 event->time_ns);
}

static void handle_event(struct watcher *watcher, const struct tree_event *event)
{
	struct process *process = find_process(watcher, event->pid);

	if (event->kind == TREE_MAP) {
		const struct perf_mapping *mapping = &event->mapping;
		const struct hook_file *file =
			hook_files_find(&watcher->files, mapping, event->path);

		if (file)
			attach(watcher, event, file,
			       mapping->address + file->hook_offset - mapping->file_offset);
		return;
	}
	if (process)
		end_process(watcher, process);

	struct process *parent = find_process(watcher, event->parent_pid);

	if (event->kind == TREE_FORK && parent)
		for (struct probe *probe = parent->probes; probe; probe = probe->next)
			attach(watcher, event, probe->file, probe->hook_address);
}

void watcher_work(struct watcher *watcher)
{
	struct epoll_event woken[64];

	while (epoll_wait(watcher->epoll_fd, woken, ARRAY_SIZE(woken), 0) == ARRAY_SIZE(woken))
		continue;
	/* In this order, a process's last registration is handled before its end. */
	tree_events_read(&watcher->events);
	ring_buffer__consume(watcher->ring);
	for (size_t i = 0; i < watcher->events.count; i++)
		handle_event(watcher, &watcher->events.list[i]);
}

int watcher_fd(const struct watcher *watcher)
{
	return watcher->epoll_fd;
}

static int start(struct watcher *watcher, pid_t root, struct error *error)
{
	struct epoll_event wake = {.events = EPOLLIN};
	int r = uprobe_init(&watcher->uprobe);

	if (r < 0)
		return error_system(error, r, "cannot load the probe");

	int ring_fd = bpf_map__fd(watcher->uprobe.bpf->maps.records);

	watcher->ring = ring_buffer__new(ring_fd, handle_record, watcher, NULL);
	if (watcher->ring)
		watcher->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (watcher->epoll_fd < 0 ||
	    epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, ring_fd, &wake) < 0)
		return error_system(error, -errno, "cannot read from the probe");

	r = tree_events_init(&watcher->events, root, watcher->epoll_fd);
	return r < 0 ? error_system(error, r, "cannot follow the process tree") : 0;
}

int watcher_create(pid_t root, struct dump_store *store, struct watcher **out, struct error *error)
{
	struct watcher *watcher = malloc(sizeof(*watcher));

	if (!watcher)
		return error_no_memory(error);
	*watcher = (struct watcher){.store = store, .epoll_fd = -1};

	int r = start(watcher, root, error);

	if (r < 0)
		watcher_destroy(watcher);
	else
		*out = watcher;
	return r;
}

void watcher_destroy(struct watcher *watcher)
{
	uint64_t lost = watcher->events.lost;

	if (watcher->ring) {
		ring_buffer__consume(watcher->ring);
		lost += watcher->uprobe.bpf->bss->lost_registrations;
	}
	if (lost)
		log_message("%" PRIu64
			    " events came too fast to keep; some JIT code may lack names",
			    lost);
	if (watcher->failures)
		log_message("%s; some JIT code lacks names (%" PRIu64 " such failures)",
			    watcher->first_failure.text, watcher->failures);
	while (watcher->processes)
		end_process(watcher, watcher->processes);
	hook_files_clear(&watcher->files);
	tree_events_deinit(&watcher->events);
	cleanup_close(&watcher->epoll_fd);
	ring_buffer__free(watcher->ring);
	uprobe_deinit(&watcher->uprobe);
	free(watcher);
}
