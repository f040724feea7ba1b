#include "jit/probe/watcher.h"

#include <errno.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "jit/probe/jit_process.h"

struct watcher {
	struct jit_context context;
	struct ring_buffer *probe_records;
	struct hook_file *files;
	/*
	 * Every live process, by pid. Processes without a hook are followed too: a library may
	 * bring a hook later, and the process's threads must be known by then.
	 */
	struct jit_process *processes;
};

static struct jit_process *find_process(struct watcher *watcher, pid_t pid)
{
	struct jit_process *process;

	HASH_FIND(hh, watcher->processes, &pid, sizeof(pid), process);
	return process;
}

static void end_process(struct watcher *watcher, struct jit_process *process)
{
	HASH_DEL(watcher->processes, process);
	jit_process_destroy(process);
}

/* Adds a process, and ends any earlier process with this pid. NULL when out of memory. */
static struct jit_process *start_process(struct watcher *watcher, pid_t pid)
{
	struct jit_process *process = find_process(watcher, pid);

	if (process)
		end_process(watcher, process);
	process = jit_process_create(&watcher->context, pid);
	if (process) {
		HASH_ADD(hh, watcher->processes, pid, sizeof(pid), process);
		if (!HASH_ADD_FAILED(process))
			return process;
		jit_process_destroy(process);
	}
	jit_context_fail(&watcher->context, -ENOMEM, "follow", pid);
	return NULL;
}

static void handle_fork(struct watcher *watcher, const struct tree_event *event)
{
	struct jit_process *child = start_process(watcher, event->pid);
	const struct jit_process *parent = find_process(watcher, event->parent_pid);

	if (child && parent)
		jit_process_inherit(child, parent, event->time_ns);
}

static void handle_map(struct watcher *watcher, struct jit_process *process,
		       const struct tree_event *event)
{
	const struct hook_file *file = hook_files_find(&watcher->files, event);

	if (!file)
		return;
	/* The process is unknown only if its first event was lost. */
	if (!process)
		process = start_process(watcher, event->pid);
	if (process)
		jit_process_probe(process, file,
				  event->map.start + file->hook_offset - event->map.offset,
				  event->time_ns);
}

void watcher_handle_event(struct watcher *watcher, const struct tree_event *event)
{
	struct jit_process *process = find_process(watcher, event->pid);

	switch (event->kind) {
	case TREE_FORK:
		handle_fork(watcher, event);
		break;
	case TREE_EXEC:
		start_process(watcher, event->pid);
		break;
	case TREE_MAP:
		handle_map(watcher, process, event);
		break;
	case TREE_OTHER_MAP:
		break;
	case TREE_THREAD_START:
		if (process)
			jit_process_add_thread(process, event->tid);
		break;
	case TREE_THREAD_EXIT:
		if (!process)
			break;
		jit_process_remove_thread(process, event->tid, event->time_ns);
		if (!process->threads.count)
			end_process(watcher, process);
		break;
	}
}

static int handle_probe_record(void *context, void *data, size_t size _unused_)
{
	const struct jit_record *record = data;
	struct jit_process *process = find_process(context, record->pid);

	if (process)
		jit_process_handle_record(process, record);
	return 0;
}

void watcher_forget(struct watcher *watcher, pid_t pid)
{
	struct jit_process *process = find_process(watcher, pid);

	if (process)
		end_process(watcher, process);
}

void watcher_read_probes(struct watcher *watcher)
{
	ring_buffer__consume(watcher->probe_records);
}

int watcher_fd(const struct watcher *watcher)
{
	return bpf_map__fd(watcher->context.uprobe.bpf->maps.records);
}

static int start(struct watcher *watcher, struct error *error)
{
	int r = uprobe_init(&watcher->context.uprobe);

	if (r < 0)
		return error_system(error, r, "cannot load the probe");
	watcher->probe_records =
		ring_buffer__new(watcher_fd(watcher), handle_probe_record, watcher, NULL);
	return watcher->probe_records ? 0
				      : error_system(error, -errno, "cannot read from the probe");
}

int watcher_create(struct store *store, struct watcher **out, struct error *error)
{
	struct watcher *watcher = malloc(sizeof(*watcher));

	if (!watcher)
		return error_no_memory(error);
	*watcher = (struct watcher){.context.store = store};

	int r = start(watcher, error);

	if (r < 0) {
		watcher_destroy(watcher);
		return r;
	}
	*out = watcher;
	return 0;
}

void watcher_destroy(struct watcher *watcher)
{
	struct jit_context *context = &watcher->context;
	uint64_t lost = 0;

	if (watcher->probe_records) {
		ring_buffer__consume(watcher->probe_records);
		lost = context->uprobe.bpf->bss->lost_registrations;
	}
	if (lost)
		log_message("%" PRIu64
			    " objects came too fast to keep; some JIT code may lack names",
			    lost);
	if (context->failure_count)
		log_message("%s; some JIT code lacks names (%" PRIu64 " such failures)",
			    context->first_failure.text, context->failure_count);
	while (watcher->processes)
		end_process(watcher, watcher->processes);
	hook_files_clear(&watcher->files);
	ring_buffer__free(watcher->probe_records);
	uprobe_deinit(&context->uprobe);
	free(watcher);
}
