#include "jit/target/tracked_process.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "jit/files/dump_reader.h"

struct tracked_process *tracked_process_create(struct store *store, int pid, uint64_t time_ns)
{
	_cleanup_free_ struct tracked_process *process = malloc(sizeof(*process));

	if (!process)
		return NULL;
	*process = (struct tracked_process){
		.pid = pid, .known_ns = time_ns, .sources = {.store = store, .pid = pid}};
	return thread_list_add(&process->threads, pid) < 0 ? NULL : TAKE_PTR(process);
}

void tracked_process_destroy(struct tracked_process *process, bool has_ended)
{
	process_sources_finish(&process->sources, has_ended);
	thread_list_deinit(&process->threads);
	free(process);
}

static bool is_at_its_path(const struct tree_event *event)
{
	struct stat status;

	if (stat(event->map.path, &status) < 0 || status.st_ino != event->map.inode)
		return false;
	/* On btrfs and overlayfs the devices can differ for one file. */
	return status.st_dev == event->map.device || !process_has_other_mounts(event->tid);
}

/*
 * Holding every program would keep those that a build deletes on the disk. A process that was
 * running already has few, and they may be upgraded under it, so there `holds_all` is set.
 */
static void add_mapping(struct tracked_process *process, const struct tree_event *event,
			bool holds_all)
{
	const char *name = path_base_name(event->map.path);

	process_sources_add_mapping(&process->sources, event);
	if (event->kind != TREE_MAP || dump_path_pid(name))
		return;
	if (text_starts_with(name, "libjvm.so"))
		process->may_be_jvm = true;
	if (holds_all || !is_at_its_path(event))
		held_programs_add(&process->sources.store->programs, event);
}

void tracked_process_apply(struct tracked_process *process, const struct tree_event *event)
{
	switch (event->kind) {
	case TREE_EXEC:
		process->known_ns = event->time_ns;
		process->exec_ns = event->time_ns;
		process->may_be_jvm = false;
		process->threads.ids[0] = process->pid;
		process->threads.count = 1;
		process_sources_handle_exec(&process->sources);
		break;
	case TREE_MAP:
	case TREE_OTHER_MAP:
		add_mapping(process, event, false);
		break;
	case TREE_THREAD_START:
		thread_list_add(&process->threads, event->tid);
		break;
	case TREE_THREAD_EXIT:
		thread_list_remove(&process->threads, event->tid);
		break;
	case TREE_FORK:
		break;
	}
}

static struct tree_event make_event(const struct tracked_process *process,
				    enum tree_event_kind kind, int tid)
{
	return (struct tree_event){
		.kind = kind, .time_ns = process->known_ns, .pid = process->pid, .tid = tid};
}

static struct tree_event make_map_event(const struct tracked_process *process, int tid,
					const struct proc_map *map)
{
	struct tree_event event =
		make_event(process, proc_map_is_code(map) ? TREE_MAP : TREE_OTHER_MAP, tid);

	event.map = *map;
	return event;
}

/* Returns the live thread through which the mappings were read, or 0. */
static int read_state(int pid, struct thread_list *threads, struct proc_maps *maps)
{
	if (thread_list_read(threads, pid) < 0 || !threads->count)
		return 0;
	/* A kernel thread has none. */
	proc_maps_read(threads->ids[0], maps);
	return threads->ids[0];
}

static void announce_threads(const struct tracked_process *process, struct watcher *watcher)
{
	struct tree_event event = make_event(process, TREE_EXEC, process->pid);

	watcher_handle_event(watcher, &event);
	for (size_t i = 0; i < process->threads.count; i++) {
		event = make_event(process, TREE_THREAD_START, process->threads.ids[i]);
		watcher_handle_event(watcher, &event);
	}
	event = make_event(process, TREE_THREAD_EXIT, process->pid);
	if (!thread_list_has(&process->threads, process->pid))
		watcher_handle_event(watcher, &event);
}

bool tracked_process_adopt(struct tracked_process *process, struct watcher *watcher)
{
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};

	process->threads.count = 0;

	int tid = read_state(process->pid, &process->threads, &maps);

	if (!tid)
		return false;
	if (watcher)
		announce_threads(process, watcher);
	for (size_t i = 0; i < maps.count; i++) {
		struct tree_event event = make_map_event(process, tid, &maps.items[i]);

		if (!event.map.is_executable)
			continue;
		add_mapping(process, &event, true);
		if (watcher)
			watcher_handle_event(watcher, &event);
	}
	process_sources_look_once(&process->sources);
	return true;
}

void tracked_process_take_snapshot(struct tracked_process *process, struct roster *roster,
				   uint64_t time_ns)
{
	_cleanup_(thread_list_deinit) struct thread_list threads = {0};
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};
	int tid = read_state(process->pid, &threads, &maps);

	if (!tid)
		return;
	for (size_t i = 0; i < maps.count; i++) {
		struct tree_event event = make_map_event(process, tid, &maps.items[i]);

		/* A child that was forked since the tracker began has had no events for these. */
		if (event.map.is_executable)
			process_sources_add_mapping(&process->sources, &event);
	}
	process_sources_inherit(&process->sources);
	roster_add_snapshot(roster, process->pid, &threads, &maps, time_ns);
}
