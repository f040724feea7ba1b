#include "jit/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "jit/perf_tool.h"
#include "jit/recording.h"
#include "jit/watcher.h"
#include "launch/child.h"
#include "launch/exit_status.h"

struct profile {
	const struct profile_options *options;
	struct dump_store store;
	char *raw_path;
	char *injected_path;
	struct perf_tool perf;
	struct watcher *watcher; /* NULL without privilege */
	struct error watcher_error;
	struct child child; /* its pid is 0 once it has been waited for */
	int status;
	int signal_fd;
};

/* The child waits, so that perf and the watcher can attach before it does anything. */
static int start_child(struct profile *profile, struct error *error)
{
	const struct user caller = {.uid = getuid(), .gid = getgid()};
	struct signal_state signals;
	int r = profile->signal_fd = signals_take(&signals);

	if (r >= 0)
		r = child_fork(&profile->child, profile->options->command, &caller, &signals);
	return r < 0 ? error_system(error, r, "cannot start the command") : 0;
}

static int release_child(struct profile *profile, struct error *error)
{
	_cleanup_free_ char *outputs =
		text_format("PROFKEEP_JIT=dump,%s", getenv("PROFKEEP_JIT") ?: "");

	if (!outputs)
		return error_no_memory(error);

	struct buffer variables = {.data = (uint8_t *)outputs, .size = strlen(outputs) + 1};
	int r = child_release(&profile->child, &variables, false);

	return r < 0 ? error_system(error, r, "cannot start the command") : 0;
}

static void reap_child(struct profile *profile, int flags)
{
	int status;

	if (profile->child.pid &&
	    TEMP_FAILURE_RETRY(waitpid(profile->child.pid, &status, flags)) > 0) {
		profile->child.pid = 0;
		profile->status = exit_status_from_wait(status);
	}
}

/* Returns true if the user wants the wait for leftover processes cut short. */
static bool handle_signals(struct profile *profile)
{
	struct signalfd_siginfo info;
	bool stops = false;

	while (read(profile->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		stops |= !profile->child.pid;
		/* What the terminal sends has reached the command already. */
		if (profile->child.pid && info.ssi_code != SI_KERNEL)
			kill(profile->child.pid, info.ssi_signo);
	}
	reap_child(profile, WNOHANG);
	return stops;
}

static bool has_ended(pid_t pid)
{
	siginfo_t info = {0};

	return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

/* perf ends by itself once the last process of the tree has. */
static void await_tree(struct profile *profile)
{
	struct pollfd sources[] = {
		{.fd = profile->signal_fd, .events = POLLIN},
		{.fd = profile->watcher ? watcher_fd(profile->watcher) : -1, .events = POLLIN},
	};
	uint64_t deadline_ns = 0;

	for (;;) {
		bool stops = handle_signals(profile);
		uint64_t now_ns = clock_now_ns();
		int timeout_ms = -1;

		if (profile->watcher)
			watcher_work(profile->watcher);
		if (!profile->child.pid) {
			if (stops || has_ended(profile->perf.pid))
				return;
			deadline_ns = deadline_ns ?: now_ns + profile->options->linger_s * NS_PER_S;
			if (now_ns >= deadline_ns)
				break;
			timeout_ms = (deadline_ns - now_ns) / NS_PER_MS + 1;
		}
		poll(sources, ARRAY_SIZE(sources), timeout_ms);
	}
	if (profile->options->linger_s)
		log_message("the command left processes running; --linger records them for longer");
}

static int record(struct profile *profile, struct error *error)
{
	int r = start_child(profile, error)
			?: perf_tool_record(&profile->perf, profile->child.pid, profile->raw_path,
					    profile->options->perf_options, error);

	if (!r) {
		watcher_create(profile->child.pid, &profile->store, &profile->watcher,
			       &profile->watcher_error);
		r = release_child(profile, error);
	}
	cleanup_close(&profile->child.gate_fd);
	if (!r) {
		int niceness = getpriority(PRIO_PROCESS, 0);

		/* The sooner a probe is attached, the less a short-lived process can get past it.
		 */
		if (profile->watcher)
			setpriority(PRIO_PROCESS, 0, PRIO_MIN);
		await_tree(profile);
		setpriority(PRIO_PROCESS, 0, niceness);
	}

	int finished = perf_tool_finish(&profile->perf, r < 0 ? &(struct error){0} : error);

	reap_child(profile, 0);
	if (profile->watcher)
		watcher_destroy(profile->watcher);
	cleanup_close(&profile->signal_fd);
	return r ?: finished;
}

/* If the names cannot be added, the samples are still worth having. */
static int add_names(struct profile *profile, struct error *error)
{
	const char *output = profile->options->output, *result = profile->raw_path;
	int r = recording_prepare(profile->raw_path, &profile->store, error);

	if (!r && profile->store.range_count) {
		r = perf_tool_inject(profile->raw_path, profile->injected_path, error);
		if (!r)
			result = profile->injected_path;
	}
	if (rename(result, output) < 0)
		return r ?: error_system(error, -errno, "cannot write %s", output);
	if (r < 0)
		return error_set(error, r, "%s; %s has no JIT names", error->text, output);

	_cleanup_free_ char *quoted = text_shell_quote(output);

	if (!profile->store.range_count && !profile->watcher)
		log_message(
			"no process wrote a jitdump; a JIT that talks only to gdb needs root and "
			"Linux 6.0 (%s)",
			profile->watcher_error.text);
	log_message("recorded; see `perf report -i %s`", quoted ?: output);
	return 0;
}

static void remove_drafts(const struct profile *profile)
{
	if (profile->raw_path)
		unlink(profile->raw_path);
	if (profile->injected_path)
		unlink(profile->injected_path);
}

static int prepare_files(struct profile *profile, struct error *error)
{
	const char *output = profile->options->output;
	_cleanup_free_ char *directory = text_format("%s" PROFILE_STORE_SUFFIX, output);
	struct stat status;

	if (!directory)
		return error_no_memory(error);
	if (stat(output, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL, "%s is not a regular file", output);

	int r = dump_store_init(&profile->store, directory, error);

	if (r < 0)
		return r;
	profile->raw_path = text_format("%s/recorded.data", profile->store.directory);
	profile->injected_path = text_format("%s/injected.data", profile->store.directory);
	remove_drafts(profile);
	return profile->raw_path && profile->injected_path ? 0 : error_no_memory(error);
}

int profile_run(const struct profile_options *options, struct error *error)
{
	struct profile profile = {
		.options = options,
		.perf = PERF_TOOL_INIT,
		.child.gate_fd = -1,
		.signal_fd = -1,
	};

	/* Signals stay blocked to the end: a second Ctrl-C must not cost the recording. */
	int r = prepare_files(&profile, error) ?: record(&profile, error) ?: add_names(&profile, error);

	remove_drafts(&profile);
	free(profile.raw_path);
	free(profile.injected_path);
	dump_store_deinit(&profile.store);
	return r < 0 ? r : profile.status;
}
