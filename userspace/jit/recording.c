#include "jit/recording.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

/*
 * perf lists the threads of its pids, and then takes a moment to open them. It fails if a process
 * ends before that, and misses a thread or a process that starts in between. So it is started again
 * in either case. For a target that never rests, the later attempts accept the second fault, and
 * avoid the first by leaving out processes that are younger than the first attempt.
 */
#define EXACT_ATTEMPTS 3
#define MAX_ATTEMPTS 8
#define START_TIMEOUT_MS (PERF_START_TIMEOUT_S * 1000)

void recording_deinit(struct recording *recording)
{
	jvm_detach_all(&recording->jvms);
	roster_deinit(&recording->roster);
}

static int spawn_perf(struct recording *recording, const struct pid_list *pids, struct error *error)
{
	const struct target *target = recording->target;
	struct perf_recorder_options options = {
		.output = recording->path,
		.user_options = recording->perf_options,
		.pids = pids->pids,
		.pid_count = pids->count,
		.cgroup_fd = target->cgroup_path ? target->cgroup_fd : -1,
		.is_attached = target_is_set(target),
	};

	return perf_recorder_spawn(&recording->recorder, &options, error);
}

static int create_tracker(struct recording *recording, struct error *error)
{
	return tracker_create(recording->store, &recording->roster, &recording->tracker,
			      &recording->why_no_probe, error);
}

static int start_on_command(struct recording *recording, int pid, struct error *error)
{
	int r = spawn_perf(recording, &(struct pid_list){.pids = &pid, .count = 1}, error);

	if (r < 0)
		return r;
	/* Loading the probe and starting perf each take a tenth of a second or more. */
	r = create_tracker(recording, error);
	if (r < 0) {
		perf_recorder_cancel(&recording->recorder);
		return r;
	}
	if (!perf_recorder_await(&recording->recorder))
		return perf_recorder_explain(&recording->recorder, error);
	/* After perf, which needs most of the memory that a user may lock. It can do without us. */
	if (tracker_follow_command(recording->tracker, pid, error) < 0)
		recording->why_no_probe = *error;
	return 0;
}

/* The target runs on meanwhile, and its events must not pile up. */
static bool await_perf(struct recording *recording)
{
	struct pollfd fds[] = {{recording->recorder.control_fd, POLLIN, 0},
			       {tracker_fd(recording->tracker), POLLIN, 0}};

	while (poll(fds, ARRAY_SIZE(fds), START_TIMEOUT_MS) > 0 && !fds[0].revents)
		tracker_work(recording->tracker);

	bool has_begun = perf_recorder_await(&recording->recorder);

	tracker_work(recording->tracker);
	return has_begun;
}

/* Removes those that `known` lacks, unless that would leave none. */
static void keep_known(struct pid_list *pids, const struct key_set *known)
{
	size_t kept = 0;

	for (size_t i = 0; i < pids->count; i++)
		if (key_set_has(known, pids->pids[i]))
			pids->pids[kept++] = pids->pids[i];
	if (kept)
		pids->count = kept;
}

static bool has_new_threads(const struct tracker *tracker, struct key_set *known)
{
	size_t count = known->count;

	return tracker_list_threads(tracker, known) == 0 && known->count > count;
}

/* Returns 1 if perf is sampling, 0 if it is to be started again, or a negative errno. */
static int attempt_on_pids(struct recording *recording, int attempt,
			   const struct key_set *first_threads, struct error *error)
{
	struct tracker *tracker = recording->tracker;
	_cleanup_(pid_list_deinit) struct pid_list pids = {0};
	_cleanup_(key_set_deinit) struct key_set threads = {0};
	uint64_t exit_count = tracker_exit_count(tracker);

	if (tracker_list_processes(tracker, &pids) < 0 ||
	    tracker_list_threads(tracker, &threads) < 0)
		return error_no_memory(error);
	if (!pids.count)
		return error_set(error, -ESRCH, "no process is left to record");
	if (attempt > EXACT_ATTEMPTS)
		keep_known(&pids, first_threads);

	int r = spawn_perf(recording, &pids, error);

	if (r < 0)
		return r;
	if (await_perf(recording)) {
		if (attempt >= EXACT_ATTEMPTS || !has_new_threads(tracker, &threads))
			return 1;
	} else if (attempt == MAX_ATTEMPTS || tracker_exit_count(tracker) == exit_count) {
		return perf_recorder_explain(&recording->recorder, error);
	}
	perf_recorder_cancel(&recording->recorder);
	unlink(recording->path);
	return 0;
}

static int start_on_pids(struct recording *recording, struct error *error)
{
	_cleanup_(key_set_deinit) struct key_set first_threads = {0};
	int r = 0;

	tracker_work(recording->tracker);
	if (tracker_list_threads(recording->tracker, &first_threads) < 0)
		return error_no_memory(error);
	for (int attempt = 1; r == 0; attempt++)
		r = attempt_on_pids(recording, attempt, &first_threads, error);
	return MIN(r, 0);
}

static int start_on_cgroup(struct recording *recording, struct error *error)
{
	int r = spawn_perf(recording, &(struct pid_list){0}, error);

	if (r < 0 || await_perf(recording))
		return r;
	return perf_recorder_explain(&recording->recorder, error);
}

/* The tracker comes first, so that the probes and the JVMs' agents are there for the first sample.
 */
static int start_on_target(struct recording *recording, struct error *error)
{
	const struct target *target = recording->target;
	int r = create_tracker(recording, error);

	if (r == 0)
		r = tracker_follow_target(recording->tracker, target, &recording->jvms, error);
	if (r < 0)
		return r;
	r = target->cgroup_path ? start_on_cgroup(recording, error)
				: start_on_pids(recording, error);
	if (r == 0)
		tracker_begin(recording->tracker);
	return r;
}

int recording_start(struct recording *recording, int command_pid, struct error *error)
{
	int r = perf_check_permission(error);

	if (r < 0)
		return r;
	/* There is a descriptor for each thread and processor, and some for each process. */
	recording->store->held.capacity = file_raise_limit() / 4;
	if (target_is_set(recording->target))
		r = start_on_target(recording, error);
	else
		r = start_on_command(recording, command_pid, error);
	if (r < 0 && recording->tracker)
		tracker_destroy(TAKE_PTR(recording->tracker));
	return r;
}

static int apply_roster(struct recording *recording, struct error *error)
{
	_cleanup_free_ char *draft = text_format("%s.new", recording->path);

	if (!draft)
		return error_no_memory(error);

	int r = roster_apply(&recording->roster, recording->path, draft, error);

	if (r == 0 && rename(draft, recording->path) < 0)
		r = error_system(error, -errno, "cannot write %s", recording->path);
	if (r < 0)
		unlink(draft);
	return r;
}

int recording_stop(struct recording *recording, struct error *error)
{
	int r = perf_recorder_finish(&recording->recorder, error);

	jvm_update_maps(&recording->jvms);
	tracker_destroy(TAKE_PTR(recording->tracker));
	if (r < 0 || !target_is_set(recording->target))
		return r;
	return apply_roster(recording, error);
}
