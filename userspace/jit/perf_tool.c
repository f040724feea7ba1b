#include "jit/perf_tool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "jit/perf_event.h"

#define MAX_MESSAGE_BYTES (16 << 20)
#define START_TIMEOUT_S 120

/* In a group of its own: Ctrl-C is for the command, and the recording ends after that has. */
static int spawn(struct perf_tool *perf, const char *const *words, int kept_fd, struct error *error)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;

	perf->messages_fd = memfd_create("perf messages", MFD_CLOEXEC);
	if (perf->messages_fd < 0)
		return error_system(error, -errno, "cannot start perf");
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawn_file_actions_init(&actions);

	int code =
		posix_spawn_file_actions_adddup2(&actions, perf->messages_fd, STDOUT_FILENO)
			?: posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

	if (!code && kept_fd >= 0)
		code = posix_spawn_file_actions_adddup2(&actions, kept_fd, kept_fd);
	if (!code)
		code = posix_spawnp(&perf->pid, "perf", &actions, &attributes, (char **)words,
				    environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (!code)
		return 0;
	perf->pid = 0;
	cleanup_close(&perf->messages_fd);
	if (code == ENOENT)
		return error_set(error, -ENOENT,
				 "perf is not on PATH; install it (Debian: apt install linux-perf; "
				 "Ubuntu: linux-tools-generic; Fedora: perf)");
	return error_system(error, -code, "cannot start perf");
}

static void show_messages(int fd)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	char *rest;

	if (lseek(fd, 0, SEEK_SET) < 0 || file_read_rest(fd, MAX_MESSAGE_BYTES, &text) < 0)
		return;
	text.data[text.size] = '\0';
	for (char *line = strtok_r((char *)text.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		if (!text_starts_with(line, "[ perf record: "))
			fprintf(stderr, "%s\n", line);
}

static int await(struct perf_tool *perf, const char *name, struct error *error)
{
	int status = 0;
	int r = TEMP_FAILURE_RETRY(waitpid(perf->pid, &status, 0)) < 0 ? -errno : 0;

	perf->pid = 0;
	show_messages(perf->messages_fd);
	cleanup_close(&perf->messages_fd);
	cleanup_close(&perf->control_fd);
	if (r < 0)
		return error_system(error, r, "cannot wait for perf %s", name);
	if (WIFSIGNALED(status))
		return error_set(error, -EIO, "perf %s was killed: %s", name,
				 strsignal(WTERMSIG(status)));
	if (WIFEXITED(status) && WEXITSTATUS(status))
		return error_set(error, -EIO, "perf %s failed with status %d", name,
				 WEXITSTATUS(status));
	return 0;
}

/* 0 if this process can sample itself with the event. */
static int try_event(uint32_t type, uint64_t config)
{
	struct perf_event_attr attributes = {
		.type = type,
		.config = config,
		.sample_period = 1000000,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	_cleanup_close_ int fd = perf_event_open(&attributes, 0, -1);

	return fd < 0 ? -errno : 0;
}

static int check_permission(struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer level = {0};
	int r = try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);

	if (r != -EACCES && r != -EPERM)
		return r < 0 ? error_system(error, r, "this kernel gives no perf events") : 0;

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

/* perf answers only from its main loop, when its events are open and on. */
static bool answers(int control_fd)
{
	struct timeval timeout = {.tv_sec = START_TIMEOUT_S};
	char answer[8];

	setsockopt(control_fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	return send(control_fd, "ping\n", 5, MSG_NOSIGNAL) == 5 &&
	       TEMP_FAILURE_RETRY(read(control_fd, answer, sizeof(answer))) > 0;
}

static int spawn_record(struct perf_tool *perf, pid_t pid, const char *output, char *const *options,
			int control_fd, struct error *error)
{
	char target[16], control[32];
	/* Build ids would copy a file for each JIT function into ~/.debug. */
	const char *ours[] = {"--clockid=mono",
			      "--no-buildid",
			      "--no-buildid-cache",
			      "--no-bpf-event",
			      "--output",
			      output,
			      "--pid",
			      target,
			      "--control",
			      control,
			      NULL};
	size_t count = 0;

	while (options[count])
		count++;

	_cleanup_free_ const char **words = calloc(3 + count + ARRAY_SIZE(ours), sizeof(*words));
	const char **next = words;

	if (!words)
		return error_no_memory(error);
	snprintf(target, sizeof(target), "%d", pid);
	snprintf(control, sizeof(control), "fd:%d,%d", control_fd, control_fd);
	*next++ = "perf";
	*next++ = "record";
	if (!chooses_event(options) && try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) < 0)
		*next++ = "--event=cpu-clock";
	memcpy(mempcpy(next, options, count * sizeof(*options)), ours, sizeof(ours));
	return spawn(perf, words, control_fd, error);
}

int perf_tool_record(struct perf_tool *perf, pid_t pid, const char *output, char *const *options,
		     struct error *error)
{
	int r = check_permission(error), ends[2];

	if (r < 0)
		return r;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(error, -errno, "cannot start perf");
	r = spawn_record(perf, pid, output, options, ends[1], error);
	close(ends[1]);
	if (r < 0) {
		close(ends[0]);
		return r;
	}
	perf->control_fd = ends[0];
	if (answers(perf->control_fd))
		return 0;
	kill(perf->pid, SIGKILL);
	await(perf, "record", error);
	return error_set(
		error, -EIO,
		"perf record did not start; check its options, and that it is 5.12 or later");
}

int perf_tool_finish(struct perf_tool *perf, struct error *error)
{
	if (!perf->pid)
		return 0;
	send(perf->control_fd, "stop\n", 5, MSG_NOSIGNAL);
	return await(perf, "record", error);
}

int perf_tool_inject(const char *input, const char *output, struct error *error)
{
	const char *words[] = {"perf", "inject", "--jit", "-i", input, "-o", output, NULL};
	struct perf_tool perf = PERF_TOOL_INIT;

	return spawn(&perf, words, -1, error) ?: await(&perf, "inject", error);
}
