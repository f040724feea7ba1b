#include "jit/perf_tool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "source/process/perf_ring.h"

/* The bit fields of a perf_event_attr, and among them `build_id`, from Linux 5.12. */
#define FLAGS_WORD (offsetof(struct perf_event_attr, read_format) / sizeof(uint64_t) + 1)
#define FLAG_BUILD_ID (1ULL << 34)
/* What the tracker's ring for one processor may lock. */
#define TRACKER_RING_BYTES (320 << 10)

/* Begins the command line with perf's path and `subcommand`. */
static int add_program(struct subprocess *perf, const char *subcommand, struct error *error)
{
	_cleanup_free_ char *path = subprocess_find_program("perf");

	if (!path)
		return error_set(error, -ENOENT,
				 "perf is not on PATH; install it (Debian: apt install linux-perf; "
				 "Ubuntu: linux-tools-generic; Fedora: perf)");
	subprocess_add(perf, "%s", path);
	subprocess_add(perf, "%s", subcommand);
	return 0;
}

static int start(struct subprocess *perf, struct error *error)
{
	int r = subprocess_start(perf, error);

	return r < 0 ? error_system(error, r, "cannot start perf") : 0;
}

static bool is_routine(const char *line)
{
	static const char *const starts[] = {
		"[ perf record: ",		  /* a summary that names only a draft file */
		"WARNING: Ignored open failure",  /* for a thread that ended as perf started */
		"Failed to open /proc/schedstat", /* on a kernel that has none */
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (text_starts_with(line, starts[i]))
			return true;
	return false;
}

static void show_unusual_lines(struct buffer *text)
{
	char *rest;

	for (char *line = strtok_r((char *)text->data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		if (!is_routine(line))
			fprintf(stderr, "%s\n", line);
}

static int wait_for_success(struct subprocess *perf, struct error *error)
{
	const char *subcommand = perf->words[1];
	int r = subprocess_wait(perf, error);
	int status = perf->wait_status;

	if (r < 0)
		return error_system(error, r, "cannot wait for perf %s", subcommand);
	show_unusual_lines(&perf->output);
	show_unusual_lines(&perf->messages);
	if (WIFSIGNALED(status))
		return error_set(error, -EIO, "perf %s was killed: %s", subcommand,
				 strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		return error_set(error, -EIO, "perf %s failed with status %d", subcommand,
				 WEXITSTATUS(status));
	return 0;
}

/* 0 if this process can sample itself with the event. `flags` are for bits that old headers lack.
 */
static int try_event(uint32_t type, uint64_t config, uint64_t flags)
{
	struct perf_event_attr attributes = {
		.type = type,
		.config = config,
		.sample_period = 1000000,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	uint64_t words[sizeof(attributes) / sizeof(uint64_t)];

	memcpy(words, &attributes, sizeof(words));
	words[FLAGS_WORD] |= flags;
	memcpy(&attributes, words, sizeof(words));

	_cleanup_close_ int fd = perf_open_event(&attributes, 0, -1);

	return MIN(fd, 0);
}

static bool may_sample_kernel(void)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .disabled = 1};
	_cleanup_close_ int fd = perf_open_event(&attributes, 0, -1);

	return fd != -EACCES && fd != -EPERM;
}

int perf_check_permission(struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer level = {0};
	int r = try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0);

	if (r == 0)
		return 0;
	if (r != -EACCES && r != -EPERM)
		return error_system(error, r, "this kernel gives no perf events");

	bool is_known = !file_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 16, &level);
	const char *text = is_known ? (const char *)level.data : "unknown";

	return error_set(error, r,
			 "the kernel does not allow sampling (perf_event_paranoid is %.*s); run as "
			 "root, or `sudo sysctl kernel.perf_event_paranoid=2`; in a container, add "
			 "the capability PERFMON",
			 (int)strcspn(text, "\n"), text);
}

static bool chooses_event(char *const *options)
{
	for (; *options; options++)
		if (text_starts_with(*options, "-e") || text_starts_with(*options, "--event"))
			return true;
	return false;
}

bool perf_options_refuse_cache(char *const *options)
{
	for (; *options; options++)
		if (!strcmp(*options, "-N") || !strcmp(*options, "--no-buildid-cache") ||
		    !strcmp(*options, "-B") || !strcmp(*options, "--no-buildid"))
			return true;
	return false;
}

static void add_event(struct subprocess *perf, const struct perf_recorder_options *options)
{
	if (chooses_event(options->user_options))
		return;
	if (try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0) < 0)
		subprocess_add(perf, "--event=cpu-clock");
	else if (options->cgroup_fd >= 0) /* which applies only to events that are named */
		subprocess_add(perf, "--event=cycles");
}

/* perf's buffers take all that a user may lock for free, and the tracker has had some of that. */
static bool lacks_locked_memory(void)
{
	struct rlimit limit;

	return geteuid() && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
	       limit.rlim_cur < (rlim_t)sysconf(_SC_NPROCESSORS_CONF) * TRACKER_RING_BYTES;
}

static void add_pids(struct subprocess *perf, const struct perf_recorder_options *options)
{
	_cleanup_(buffer_deinit) struct buffer list = {0};
	char number[16];

	for (size_t i = 0; i < options->pid_count; i++)
		buffer_bytes(
			&list, number,
			snprintf(number, sizeof(number), "%s%d", i ? "," : "", options->pids[i]));
	perf->failed |= list.failed;
	subprocess_add(perf, "--pid");
	subprocess_add(perf, "%.*s", (int)list.size, (const char *)list.data);
}

/*
 * perf appends the name to a mount point of its own choice, and splits it at commas. So the name
 * climbs to the root, and goes on to our descriptor.
 */
static void add_cgroup(struct subprocess *perf, int cgroup_fd)
{
	subprocess_add(perf, "--all-cpus");
	subprocess_add(perf, "--cgroup");
	subprocess_add(perf, "../../../../../../../../../../proc/%d/fd/%d", getpid(), cgroup_fd);
}

static void add_record_options(struct subprocess *perf, const struct perf_recorder_options *options)
{
	/* First, in case a stray word of the user's ends perf's options. */
	subprocess_add(perf, "--output");
	subprocess_add(perf, "%s", options->output);
	add_event(perf, options);
	/*
	 * perf falls back to sampling only user code, but still asks for the kernel's part of each
	 * stack. Linux 7.3 refuses that.
	 */
	if (!may_sample_kernel())
		subprocess_add(perf, "--user-callchains");
	if (options->is_attached && lacks_locked_memory())
		subprocess_add(perf, "--mmap-pages=128K");
	for (char *const *word = options->user_options; *word; word++)
		subprocess_add(perf, "%s", *word);
	/* These come after the user's options, and so override them. Jitdumps use this clock. */
	subprocess_add(perf, "--clockid=mono");
	subprocess_add(perf, "--timestamp");
	/* The kernel can give build ids at once. perf would read the whole recording for them. */
	if (try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, FLAG_BUILD_ID) == 0)
		subprocess_add(perf, "--buildid-mmap");
	subprocess_add(perf, "--no-buildid");
	subprocess_add(perf, "--no-buildid-cache");
	subprocess_add(perf, "--no-bpf-event");
	if (options->is_attached) /* and not the threads or their mappings */
		subprocess_add(perf, "--synth=cgroup");
	if (options->cgroup_fd >= 0)
		add_cgroup(perf, options->cgroup_fd);
	else
		add_pids(perf, options);
	subprocess_add(perf, "--control");
	subprocess_add(perf, "fd:%d,%d", perf->passed_fd, perf->passed_fd);
}

int perf_recorder_spawn(struct perf_recorder *recorder, const struct perf_recorder_options *options,
			struct error *error)
{
	_cleanup_(subprocess_deinit) struct subprocess perf = {.ends_with_caller = true};
	int ends[2];
	int r = add_program(&perf, "record", error);

	if (r < 0)
		return r;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(error, -errno, "cannot start perf");

	_cleanup_close_ int own_end = ends[0], perf_end = ends[1];

	perf.passed_fd = perf_end;
	add_record_options(&perf, options);
	r = start(&perf, error);
	if (r < 0)
		return r;
	/* perf answers only from its main loop, so an answer shows that it is sampling. */
	send(own_end, "ping\n", 5, MSG_NOSIGNAL);
	recorder->perf = TAKE(perf, (struct subprocess){0});
	recorder->control_fd = TAKE_FD(own_end);
	recorder->is_attached = options->is_attached;
	return 0;
}

bool perf_recorder_await(struct perf_recorder *recorder)
{
	struct timeval timeout = {.tv_sec = PERF_START_TIMEOUT_S};
	char answer[8];

	setsockopt(recorder->control_fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	return TEMP_FAILURE_RETRY(read(recorder->control_fd, answer, sizeof(answer))) > 0;
}

void perf_recorder_cancel(struct perf_recorder *recorder)
{
	cleanup_close(&recorder->control_fd);
	subprocess_deinit(&recorder->perf);
}

int perf_recorder_explain(struct perf_recorder *recorder, struct error *error)
{
	kill(recorder->perf.pid, SIGKILL);
	wait_for_success(&recorder->perf, error);
	perf_recorder_cancel(recorder);
	return error_set(error, -EIO,
			 "perf record did not start; check its options, and that it is %s or later",
			 recorder->is_attached ? "5.16" : "5.12");
}

int perf_recorder_finish(struct perf_recorder *recorder, struct error *error)
{
	send(recorder->control_fd, "stop\n", 5, MSG_NOSIGNAL);

	int r = wait_for_success(&recorder->perf, error);

	perf_recorder_cancel(recorder);
	return r;
}
