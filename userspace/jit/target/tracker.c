#include "jit/target/tracker.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "jit/target/tracker_state.h"

#define LOOK_EVERY_NS (20 * NS_PER_MS)
#define REST_PER_LOOK 20

static int wake_for(struct tracker *tracker, int fd)
{
	struct epoll_event wake = {.events = EPOLLIN};

	return epoll_ctl(tracker->epoll_fd, EPOLL_CTL_ADD, fd, &wake) < 0 ? -errno : 0;
}

int tracker_wake_for_events(struct tracker *tracker)
{
	return wake_for(tracker, tracker->events.epoll_fd);
}

static int open_descriptors(struct tracker *tracker)
{
	tracker->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	tracker->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (tracker->epoll_fd < 0 || tracker->timer_fd < 0)
		return -errno;

	int r = wake_for(tracker, tracker->timer_fd);

	return r == 0 && tracker->watcher ? wake_for(tracker, watcher_fd(tracker->watcher)) : r;
}

int tracker_create(struct store *store, struct roster *roster, struct tracker **out,
		   struct error *why_no_probe, struct error *error)
{
	struct tracker *tracker = malloc(sizeof(*tracker));

	if (!tracker)
		return error_no_memory(error);
	*tracker = (struct tracker){.store = store, .roster = roster, .events.epoll_fd = -1};
	watcher_create(store, &tracker->watcher, why_no_probe);

	int r = open_descriptors(tracker);

	if (r < 0) {
		tracker_destroy(tracker);
		return error_system(error, r, "cannot follow the processes");
	}
	*out = tracker;
	return 0;
}

int tracker_follow_command(struct tracker *tracker, int pid, struct error *error)
{
	int r = tree_events_open(&tracker->events, pid);

	if (r == 0)
		r = tracker_wake_for_events(tracker);
	return r < 0 ? error_system(error, r, "cannot follow the process tree") : 0;
}

struct tracked_process *tracker_find(const struct tracker *tracker, int pid)
{
	struct tracked_process *process;

	HASH_FIND(hh, tracker->processes, &pid, sizeof(pid), process);
	return process;
}

void tracker_remove(struct tracker *tracker, struct tracked_process *process, bool has_ended)
{
	HASH_DEL(tracker->processes, process);
	if (tracker->watcher)
		watcher_forget(tracker->watcher, process->pid);
	if (tracker->roster->has_strangers)
		roster_leave(tracker->roster, process->pid, clock_now_ns());
	tracked_process_destroy(process, has_ended);
	if (!tracker->processes)
		tracker->emptied_ns = clock_now_ns();
}

/* Also ends any earlier process with this pid. NULL when out of memory. */
static struct tracked_process *add_process(struct tracker *tracker, int pid, uint64_t time_ns)
{
	struct tracked_process *process = tracker_find(tracker, pid);

	if (process)
		tracker_remove(tracker, process, true);
	process = tracked_process_create(tracker->store, pid, time_ns);
	if (!process)
		return NULL;
	HASH_ADD(hh, tracker->processes, pid, sizeof(pid), process);
	if (HASH_ADD_FAILED(process)) {
		tracked_process_destroy(process, false);
		return NULL;
	}
	if (tracker->roster->has_strangers)
		roster_join(tracker->roster, pid);
	return process;
}

struct tracked_process *tracker_adopt(struct tracker *tracker, int pid)
{
	/* A newcomer to a cgroup has been sampled since some moment after the last look. */
	uint64_t since_ns = tracker->has_begun ? tracker->listed_ns : clock_now_ns();
	struct tracked_process *process = add_process(tracker, pid, since_ns);

	if (!process)
		return NULL;
	if (!tracked_process_adopt(process, tracker->watcher)) {
		tracker_remove(tracker, process, true);
		return NULL;
	}
	if (tracker->has_begun)
		tracked_process_take_snapshot(process, tracker->roster, since_ns);
	return process;
}

bool tracker_is_own(const struct tracker *tracker, int pid)
{
	return key_set_has(&tracker->roster->own_pids, pid) && !tracker_find(tracker, pid);
}

/* Returns whether the child is to be recorded. */
static bool handle_fork(struct tracker *tracker, const struct tree_event *event)
{
	if (tracker_is_own(tracker, event->parent_pid)) {
		key_set_add(&tracker->roster->own_pids, event->pid);
		return false;
	}

	const struct tracked_process *parent = tracker_find(tracker, event->parent_pid);

	if (!parent)
		parent = tracker_adopt(tracker, event->parent_pid);

	struct tracked_process *child = add_process(tracker, event->pid, event->time_ns);

	if (child && parent)
		child->sources.generates_code = parent->sources.generates_code;
	return child;
}

/* The process of an event, which is new if it has joined a cgroup or its fork was lost. */
static struct tracked_process *process_of(struct tracker *tracker, const struct tree_event *event)
{
	struct tracked_process *process = tracker_find(tracker, event->pid);

	if (process || event->kind == TREE_THREAD_EXIT || tracker_is_own(tracker, event->pid))
		return process;
	if (event->kind == TREE_EXEC)
		return add_process(tracker, event->pid, event->time_ns);
	return tracker_adopt(tracker, event->pid);
}

static void handle_event(struct tracker *tracker, const struct tree_event *event)
{
	if (event->kind == TREE_FORK) {
		if (handle_fork(tracker, event) && tracker->watcher)
			watcher_handle_event(tracker->watcher, event);
		return;
	}

	struct tracked_process *process = process_of(tracker, event);

	if (!process)
		return;
	/* The probe first: the sooner it is attached, the less it misses. */
	if (tracker->watcher)
		watcher_handle_event(tracker->watcher, event);
	tracked_process_apply(process, event);
	tracker->exit_count += event->kind == TREE_THREAD_EXIT;
	tracker->needs_looks |= process->sources.generates_code;
	if (!process->threads.count)
		tracker_remove(tracker, process, true);
}

void tracker_drain(struct tracker *tracker)
{
	struct tree_event event;

	/* In this order, a process's last call of gdb's hook is handled before its end. */
	tree_events_begin(&tracker->events);
	if (tracker->watcher)
		watcher_read_probes(tracker->watcher);
	while (tree_events_next(&tracker->events, &event))
		handle_event(tracker, &event);
}

static void look(struct tracker *tracker)
{
	tracker->needs_looks = tracker->target && tracker->target->cgroup_path;
	if (tracker->needs_looks)
		tracker_compare_with_cgroup(tracker);
	for (struct tracked_process *process = tracker->processes; process;
	     process = process->hh.next) {
		process_sources_look(&process->sources);
		tracker->needs_looks |= process->sources.generates_code;
	}
}

static void set_timer(struct tracker *tracker, uint64_t wait_ns)
{
	struct itimerspec wait = {.it_value = {wait_ns / NS_PER_S, wait_ns % NS_PER_S}};

	tracker->is_timer_set = timerfd_settime(tracker->timer_fd, 0, &wait, NULL) == 0;
}

void tracker_work(struct tracker *tracker)
{
	uint64_t wait_ns = LOOK_EVERY_NS, expiries;

	tracker_drain(tracker);
	if (tracker->is_timer_set && read(tracker->timer_fd, &expiries, sizeof(expiries)) > 0) {
		uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

		tracker->is_timer_set = false;
		look(tracker);

		uint64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;

		/* The cheaper of two looks counts, since taking on a newcomer is done only once. */
		wait_ns = MAX(wait_ns, MIN(spent_ns, tracker->last_look_ns) * REST_PER_LOOK);
		tracker->last_look_ns = spent_ns;
		tracker_attach_jvms(tracker);
	}
	if (tracker->needs_looks && !tracker->is_timer_set)
		set_timer(tracker, wait_ns);
}

int tracker_fd(const struct tracker *tracker)
{
	return tracker->epoll_fd;
}

void tracker_destroy(struct tracker *tracker)
{
	tracker_drain(tracker);
	if (tracker->events.lost_count)
		log_message("%" PRIu64
			    " events came too fast to keep; some JIT code may lack names",
			    tracker->events.lost_count);
	if (tracker->watcher)
		watcher_destroy(TAKE_PTR(tracker->watcher));
	while (tracker->processes) {
		struct tracked_process *process = tracker->processes;

		if (process_has_other_mounts(process->threads.ids[0]))
			tracker->store->has_other_mounts = true;
		tracker_remove(tracker, process, false);
	}
	tree_events_close(&tracker->events);
	cleanup_close(&tracker->timer_fd);
	cleanup_close(&tracker->epoll_fd);
	free(tracker);
}

int tracker_list_processes(const struct tracker *tracker, struct pid_list *list)
{
	for (const struct tracked_process *process = tracker->processes; process;
	     process = process->hh.next)
		if (pid_list_add(list, process->pid) < 0)
			return -ENOMEM;
	return 0;
}

int tracker_list_threads(const struct tracker *tracker, struct key_set *tids)
{
	for (const struct tracked_process *process = tracker->processes; process;
	     process = process->hh.next) {
		/* The main thread stands for the process, even if it has exited. */
		if (key_set_add(tids, process->pid) < 0)
			return -ENOMEM;
		for (size_t i = 0; i < process->threads.count; i++)
			if (key_set_add(tids, process->threads.ids[i]) < 0)
				return -ENOMEM;
	}
	return 0;
}

size_t tracker_process_count(const struct tracker *tracker)
{
	return HASH_COUNT(tracker->processes);
}

uint64_t tracker_exit_count(const struct tracker *tracker)
{
	return tracker->exit_count;
}

uint64_t tracker_empty_since_ns(const struct tracker *tracker)
{
	return tracker->processes ? 0 : tracker->emptied_ns;
}

bool tracker_is_target_gone(const struct tracker *tracker)
{
	return tracker->is_target_gone;
}
