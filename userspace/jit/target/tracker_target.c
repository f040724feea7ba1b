/*
 * How the tracker takes on what is running already.
 *
 * A thread passes a perf event on only to what it starts afterwards. So threads and processes are
 * listed again after they have been given the event, until a listing has nothing new. One that gets
 * the event both ways reports everything twice, which does no harm.
 */
#include <errno.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "jit/target/tracker_state.h"

#define MAX_LISTINGS 4
/* Attaching waits for a JVM to start, which would hold up the tracking of other processes. */
#define JVM_START_NS (300 * NS_PER_MS)

/* The agent's parent is the launcher, and profkeep's other processes are below that. */
static int note_own_processes(struct tracker *tracker)
{
	int launcher = getppid();
	struct target own = {.roots = {.pids = &launcher, .count = 1}};
	_cleanup_(pid_list_deinit) struct pid_list list = {0};
	int r = target_list(&own, &list);

	for (size_t i = 0; i < list.count && r >= 0; i++)
		r = key_set_add(&tracker->roster->own_pids, list.pids[i]);
	return MIN(r, 0);
}

static int follow_threads(struct tracker *tracker, int pid)
{
	_cleanup_(thread_list_deinit) struct thread_list threads = {0};
	size_t followed = 0;

	for (int listing = 0; listing < MAX_LISTINGS; listing++) {
		if (thread_list_read(&threads, pid) < 0 || followed == threads.count)
			break;
		for (; followed < threads.count; followed++) {
			int r = tree_events_add_thread(&tracker->events, threads.ids[followed]);

			if (r < 0 && r != -ESRCH)
				return r;
		}
	}
	return 0;
}

static int explain_thread_failure(int pid, int code, struct error *error)
{
	if (code == -EMFILE)
		return error_set(
			error, code,
			"too many threads for the limit on open files; raise `ulimit -Hn`, "
			"or use --cgroup");
	return error_system(error, code, "cannot follow process %d", pid);
}

/* Returns how many processes were new, or a negative errno. `refused` is added to. */
static int follow_new_processes(struct tracker *tracker, struct key_set *refused,
				struct error *error)
{
	_cleanup_(pid_list_deinit) struct pid_list list = {0};
	int new_count = 0, r = target_list(tracker->target, &list);

	if (r == 0)
		r = note_own_processes(tracker);
	if (r < 0)
		return error_system(error, r, "cannot list the processes");
	tracker_drain(tracker);
	for (size_t i = 0; i < list.count; i++) {
		int pid = list.pids[i];

		if (tracker_find(tracker, pid) || tracker_is_own(tracker, pid) ||
		    key_set_has(refused, pid))
			continue;
		r = follow_threads(tracker, pid);
		if (r == -EACCES || r == -EPERM) {
			log_message("leaving out process %d: no permission to record it", pid);
			key_set_add(refused, pid);
		} else if (r < 0) {
			return explain_thread_failure(pid, r, error);
		} else if (tracker_adopt(tracker, pid)) {
			new_count++;
		}
	}
	return new_count;
}

static int follow_trees(struct tracker *tracker, struct error *error)
{
	_cleanup_(key_set_deinit) struct key_set refused = {0};
	int r = tree_events_open_empty(&tracker->events);

	if (r < 0)
		return error_system(error, r, "cannot follow the processes");
	r = 1;
	for (int listing = 0; r > 0 && listing < MAX_LISTINGS; listing++)
		r = follow_new_processes(tracker, &refused, error);
	return MIN(r, 0);
}

void tracker_compare_with_cgroup(struct tracker *tracker)
{
	_cleanup_(pid_list_deinit) struct pid_list list = {0};
	_cleanup_(key_set_deinit) struct key_set present = {0};
	struct tracked_process *process, *next;
	uint64_t now_ns = clock_now_ns();
	int r = target_list(tracker->target, &list);

	tracker->is_target_gone = r == -ENOENT;
	/* Those that were forked or have ended since are then known as such. */
	tracker_drain(tracker);
	for (size_t i = 0; i < list.count && r >= 0; i++) {
		r = key_set_add(&present, list.pids[i]);
		if (!tracker_find(tracker, list.pids[i]) && !tracker_is_own(tracker, list.pids[i]))
			tracker_adopt(tracker, list.pids[i]);
	}
	if (r < 0)
		return;
	HASH_ITER(hh, tracker->processes, process, next) {
		/* The listing of several cgroups can miss a process that moves between them. */
		bool was_missing = TAKE(process->is_missing, !key_set_has(&present, process->pid));

		if (was_missing && process->is_missing)
			tracker_remove(tracker, process, false);
	}
	tracker->listed_ns = now_ns;
}

static int explain_cgroup_failure(const char *path, int code, struct error *error)
{
	if (code == -EACCES || code == -EPERM)
		return error_set(error, code,
				 "no permission to record a cgroup; use sudo, or -p for processes "
				 "of your own");
	if (code == -ENOENT || code == -EBADF)
		return error_set(error, code,
				 "perf cannot record %s, whose hierarchy lacks the controller "
				 "perf_event; give the cgroup in the one that has it, or use -p",
				 path);
	if (code == -EOPNOTSUPP)
		return error_set(error, code, "%s holds threads, not processes; give its parent",
				 path);
	return error_system(error, code, "cannot follow the cgroup %s", path);
}

static int follow_cgroup(struct tracker *tracker, struct error *error)
{
	_cleanup_(pid_list_deinit) struct pid_list list = {0};
	int r = tree_events_open_cgroup(&tracker->events, tracker->target->cgroup_fd);

	if (r == 0)
		r = target_list(tracker->target, &list);
	/* If profkeep is outside, then whatever its command puts in the cgroup is recorded. */
	for (size_t i = 0; i < list.count && r == 0; i++)
		if (list.pids[i] == getpid())
			r = note_own_processes(tracker);
	if (r < 0)
		return explain_cgroup_failure(tracker->target->cgroup_path, r, error);
	tracker->roster->has_strangers = true;
	tracker_compare_with_cgroup(tracker);
	return 0;
}

static void attach_jvms(struct tracker *tracker, uint64_t min_age_ns)
{
	struct proc_stat status;

	for (struct tracked_process *process = tracker->processes; process && tracker->jvms;
	     process = process->hh.next) {
		if (!process->may_be_jvm || !process->sources.generates_code ||
		    proc_stat(process->pid, &status) < 0 ||
		    clock_now_ns() < MAX(status.start_ns, process->exec_ns) + min_age_ns)
			continue;
		process->may_be_jvm = false;
		jvm_attach(tracker->jvms, process->pid, process->known_ns);
	}
}

void tracker_attach_jvms(struct tracker *tracker)
{
	attach_jvms(tracker, JVM_START_NS);
}

int tracker_follow_target(struct tracker *tracker, const struct target *target,
			  struct attached_jvms *jvms, struct error *error)
{
	tracker->target = target;
	tracker->jvms = jvms;

	int r = target->cgroup_path ? follow_cgroup(tracker, error) : follow_trees(tracker, error);

	if (r < 0)
		return r;
	r = tracker_wake_for_events(tracker);
	if (r < 0)
		return error_system(error, r, "cannot follow the processes");
	attach_jvms(tracker, 0);
	tracker->needs_looks = true;
	return 0;
}

void tracker_begin(struct tracker *tracker)
{
	tracker->listed_ns = clock_now_ns();
	if (tracker->target->cgroup_path)
		tracker_compare_with_cgroup(tracker);
	tracker_drain(tracker);
	for (struct tracked_process *process = tracker->processes; process;
	     process = process->hh.next)
		tracked_process_take_snapshot(process, tracker->roster, 0);
	tracker->has_begun = true;
	tracker_work(tracker);
}
