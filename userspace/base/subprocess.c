#include "base/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/progress.h"
#include "base/temp_dir.h"
#include "base/text.h"

#define MAX_QUOTED_BYTES 600
#define TICK_NS (100 * NS_PER_MS)
#define DEFAULT_PATH "/usr/bin:/bin"

static void close_files(struct subprocess *tool)
{
	for (size_t i = 0; tool->has_files && i < ARRAY_SIZE(tool->files); i++)
		cleanup_close(&tool->files[i]);
	tool->has_files = false;
}

void subprocess_deinit(struct subprocess *tool)
{
	if (tool->pid) {
		kill(tool->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(tool->pid, NULL, 0));
	}
	close_files(tool);
	for (size_t i = 0; i < tool->word_count; i++)
		free(tool->words[i]);
	free(tool->words);
	buffer_deinit(&tool->output);
	buffer_deinit(&tool->messages);
	*tool = (struct subprocess){0};
}

void subprocess_add(struct subprocess *tool, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (ARRAY_RESERVE(tool->words, tool->word_capacity, tool->word_count + 2) < 0 ||
	    vasprintf(&tool->words[tool->word_count], format, arguments) < 0)
		tool->failed = true;
	else
		tool->words[++tool->word_count] = NULL;
	va_end(arguments);
}

static int open_files(struct subprocess *tool)
{
	int r = 0;

	tool->has_files = true;
	for (size_t i = 0; i < ARRAY_SIZE(tool->files); i++) {
		tool->files[i] = memfd_create("profkeep-tool", MFD_CLOEXEC);
		if (tool->files[i] < 0)
			r = -errno;
	}
	return r;
}

/* The tool gets no blocked signals, whatever the caller has blocked. 0 or a negative errno. */
static int spawn(struct subprocess *tool)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int code = 0;
	pid_t pid;

	sigemptyset(&none);
	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	for (int fd = 0; !code && fd <= STDERR_FILENO; fd++)
		code = posix_spawn_file_actions_adddup2(&actions, tool->files[fd], fd);
	if (!code && tool->output_fd)
		code = posix_spawn_file_actions_adddup2(&actions, tool->output_fd, STDOUT_FILENO);
	/* Duplicating a descriptor onto itself clears its close-on-exec flag. */
	if (!code && tool->passed_fd)
		code = posix_spawn_file_actions_adddup2(&actions, tool->passed_fd, tool->passed_fd);
	if (!code)
		code = posix_spawn(&pid, tool->words[0], &actions, &attributes, tool->words,
				   environ);
	if (!code)
		tool->pid = pid;
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -code;
}

/* Like spawn(), which cannot ask for a signal at the parent's death. A failed exec gives 127. */
static int spawn_tied(struct subprocess *tool)
{
	pid_t parent = getpid(), pid = fork();
	sigset_t none;

	if (pid < 0)
		return -errno;
	if (pid > 0) {
		tool->pid = pid;
		return 0;
	}
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(tool->files[fd], fd);
	if (tool->passed_fd)
		fcntl(tool->passed_fd, F_SETFD, 0);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() == parent)
		execv(tool->words[0], tool->words);
	_exit(127);
}

int subprocess_start(struct subprocess *tool, struct error *error)
{
	if (tool->failed)
		return error_no_memory(error);

	int r = open_files(tool);

	if (r == 0)
		r = tool->ends_with_caller ? spawn_tied(tool) : spawn(tool);
	if (r < 0) {
		close_files(tool);
		return error_system(error, r, "cannot run %s", tool->words[0]);
	}
	return 0;
}

void subprocess_handle_exit(struct subprocess *tool, pid_t pid, int wait_status)
{
	if (pid != tool->pid)
		return;
	tool->pid = 0;
	tool->wait_status = wait_status;
}

/* With WNOHANG in `flags`, `tool->pid` says afterwards whether the tool still runs. */
static int reap(struct subprocess *tool, int flags, struct error *error)
{
	if (!tool->pid)
		return 0;

	int status;
	pid_t ended = TEMP_FAILURE_RETRY(waitpid(tool->pid, &status, flags));

	if (ended < 0)
		return error_system(error, -errno, "cannot wait for %s", tool->words[0]);
	if (ended > 0)
		subprocess_handle_exit(tool, ended, status);
	return 0;
}

static int read_from_start(int fd, struct buffer *out)
{
	if (lseek(fd, 0, SEEK_SET) < 0)
		return -errno;
	return file_read_rest(fd, SUBPROCESS_MAX_OUTPUT_BYTES, out);
}

int subprocess_wait(struct subprocess *tool, struct error *error)
{
	int r = reap(tool, 0, error);

	if (r < 0)
		return r;
	r = read_from_start(tool->files[STDOUT_FILENO], &tool->output);
	if (r == 0)
		r = read_from_start(tool->files[STDERR_FILENO], &tool->messages);
	close_files(tool);
	if (r < 0)
		return error_system(error, r, "cannot read the output of %s", tool->words[0]);
	return 0;
}

/* Quotes the end of the tool's messages, on one line. */
static int describe_failure(struct subprocess *tool, struct error *error)
{
	char *text = (char *)tool->messages.data;
	size_t size = tool->messages.size;

	while (size && text[size - 1] == '\n')
		text[--size] = 0;
	for (char *at = text; (at = strchr(at, '\n'));)
		*at = ' ';
	text += size - MIN(size, MAX_QUOTED_BYTES);
	if (WIFSIGNALED(tool->wait_status))
		return error_set(error, -EPROTO, "%s was ended by signal %d: %s", tool->words[0],
				 WTERMSIG(tool->wait_status), text);
	return error_set(error, -EPROTO, "%s failed: %s", tool->words[0], text);
}

int subprocess_finish(struct subprocess *tool, struct error *error)
{
	int r = subprocess_wait(tool, error);

	if (r < 0)
		return r;
	return tool->wait_status ? describe_failure(tool, error) : 0;
}

/* 0 while the tool runs, 1 once it has succeeded, or a negative errno. */
static int check_for_end(struct subprocess *tool, struct error *error)
{
	int r = reap(tool, WNOHANG, error);

	if (r < 0 || tool->pid)
		return r;
	r = subprocess_finish(tool, error);
	return r < 0 ? r : 1;
}

/* `awaited` is blocked, and holds SIGCHLD and the signals that ask profkeep to stop. */
static int run_until_stopped(struct subprocess *tool, const char *what, const sigset_t *awaited,
			     struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	int r = subprocess_start(tool, error);

	if (r < 0)
		return r;
	while ((r = check_for_end(tool, error)) == 0) {
		if (what)
			progress_show_share(&progress, what, 0, 1);

		int number = sigtimedwait(awaited, NULL, &(struct timespec){.tv_nsec = TICK_NS});

		if (number > 0 && number != SIGCHLD) {
			kill(tool->pid, SIGKILL);
			reap(tool, 0, error);
			raise(number); /* pending again, until the caller has tidied up */
			return error_set(error, -EINTR, "interrupted");
		}
	}
	return MIN(r, 0);
}

int subprocess_run(struct subprocess *tool, const char *what, struct error *error)
{
	sigset_t awaited = temp_dir_stop_signals(), earlier;

	signal(SIGCHLD, SIG_DFL); /* if it was ignored, no status would be kept */
	sigaddset(&awaited, SIGCHLD);
	sigprocmask(SIG_BLOCK, &awaited, &earlier);

	int r = run_until_stopped(tool, what, &awaited, error);

	sigprocmask(SIG_SETMASK, &earlier, NULL);
	return r;
}

char *subprocess_search_path(const char *name, const char *directories,
			     bool (*is_wanted)(const char *path))
{
	const char *rest = directories;

	if (strchr(name, '/'))
		return is_wanted(name) ? strdup(name) : NULL;
	if (!rest)
		rest = DEFAULT_PATH;
	for (;;) {
		int length = strcspn(rest, ":");
		/* An empty entry stands for the working directory, and gives the bare name. */
		_cleanup_free_ char *path =
			text_format("%.*s%s%s", length, rest, length ? "/" : "", name);

		if (path && is_wanted(path))
			return TAKE_PTR(path);
		if (!rest[length])
			return NULL;
		rest += length + 1;
	}
}

/* Refuses a bare name, so that a stray colon in PATH finds no tool in the working directory. */
static bool is_program(const char *path)
{
	struct stat status;

	return strchr(path, '/') && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       access(path, X_OK) == 0;
}

char *subprocess_find_program(const char *name)
{
	return subprocess_search_path(name, getenv("PATH"), is_program);
}
