#include "base/subprocess.h"

#include <errno.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/progress.h"
#include "base/temp_dir.h"
#include "base/text.h"

#define MAX_AT_ONCE 16
#define MAX_QUOTED_BYTES 600
#define TICK_NS (100 * NS_PER_MS)

static void stop(struct subprocess *job)
{
	if (!job->pid)
		return;
	if (job->pid > 0) {
		kill(job->pid, SIGKILL);
		while (waitpid(job->pid, NULL, 0) < 0 && errno == EINTR)
			;
	}
	for (size_t i = 0; i < ARRAY_SIZE(job->files); i++)
		cleanup_close(&job->files[i]);
	job->pid = 0;
}

void subprocess_deinit(struct subprocess *job)
{
	stop(job);
	for (size_t i = 0; i < job->word_count; i++)
		free(job->words[i]);
	free(job->words);
	buffer_deinit(&job->input);
	buffer_deinit(&job->output);
	buffer_deinit(&job->messages);
	*job = (struct subprocess){0};
}

void subprocess_add(struct subprocess *job, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (ARRAY_RESERVE(job->words, job->word_capacity, job->word_count + 2) < 0 ||
	    vasprintf(&job->words[job->word_count], format, arguments) < 0)
		job->failed = true;
	else
		job->words[++job->word_count] = NULL;
	va_end(arguments);
}

/* Returns a positive errno, as the functions that it calls do. */
static int spawn(struct subprocess *job)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;
	int r = 0;

	sigemptyset(&none);
	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	for (int fd = 0; !r && fd < 3; fd++)
		r = posix_spawn_file_actions_adddup2(&actions, job->files[fd], fd);
	r = r ?: posix_spawn(&pid, job->words[0], &actions, &attributes, job->words, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (!r)
		job->pid = pid;
	return r;
}

/* Its streams are files in memory, so that neither side ever waits for the other. */
static int start(struct subprocess *job, struct error *error)
{
	int r = 0;

	if (job->failed || job->input.failed)
		return error_no_memory(error);
	job->pid = -1;
	for (size_t i = 0; i < ARRAY_SIZE(job->files); i++) {
		job->files[i] = memfd_create("profkeep-job", MFD_CLOEXEC);
		if (job->files[i] < 0)
			r = -errno;
	}
	r = r ?: file_write(job->files[0], job->input.data, job->input.size);
	if (r == 0)
		r = lseek(job->files[0], 0, SEEK_SET) < 0 ? -errno : -spawn(job);
	return r < 0 ? error_system(error, r, "cannot run %s", job->words[0]) : 0;
}

static int read_stream(int fd, struct buffer *out)
{
	return lseek(fd, 0, SEEK_SET) < 0 ? -errno
					  : file_read_rest(fd, SUBPROCESS_MAX_OUTPUT_BYTES, out);
}

static int describe_failure(struct subprocess *job, int status, struct error *error)
{
	char *text = (char *)job->messages.data;
	size_t size = job->messages.size;

	while (size && text[size - 1] == '\n')
		text[--size] = 0;
	for (char *at = text; (at = strchr(at, '\n'));)
		*at = ' ';
	text += size - MIN(size, MAX_QUOTED_BYTES);
	if (WIFSIGNALED(status))
		return error_set(error, -EPROTO, "%s was ended by signal %d: %s", job->words[0],
				 WTERMSIG(status), text);
	return error_set(error, -EPROTO, "%s failed: %s", job->words[0], text);
}

/* 1 when it has ended well, 0 while it runs, or a negative errno. */
static int collect(struct subprocess *job, struct error *error)
{
	int status;
	pid_t ended = waitpid(job->pid, &status, WNOHANG);

	if (ended <= 0)
		return ended ? error_system(error, -errno, "cannot wait for %s", job->words[0]) : 0;
	job->pid = -1;

	int r = read_stream(job->files[1], &job->output)
			?: read_stream(job->files[2], &job->messages);

	stop(job);
	if (r < 0)
		return error_system(error, r, "cannot read the output of %s", job->words[0]);
	return status ? describe_failure(job, status, error) : 1;
}

struct batch_run {
	const struct subprocess_batch *batch;
	struct subprocess jobs[MAX_AT_ONCE];
	size_t indexes[MAX_AT_ONCE];
	size_t width;
	size_t started;
	size_t finished;
};

/* Finishes the job in one slot if it has ended, and starts the next if the slot is free. */
static int tend(struct batch_run *pool, size_t slot, struct error *error)
{
	const struct subprocess_batch *batch = pool->batch;
	struct subprocess *job = &pool->jobs[slot];
	int r = 0;

	if (job->pid) {
		r = collect(job, error);
		if (r <= 0)
			return r;
		r = batch->finish ? batch->finish(batch->context, pool->indexes[slot], job, error)
				  : 0;
		subprocess_deinit(job);
		pool->finished++;
	}
	while (r == 0 && !job->pid && pool->started < batch->count) {
		pool->indexes[slot] = pool->started++;
		r = batch->prepare(batch->context, pool->indexes[slot], job, error);
		if (r == 0 && (job->word_count || job->failed))
			r = start(job, error);
		else
			pool->finished++;
	}
	return r;
}

static size_t processor_count(void)
{
	cpu_set_t set;

	return sched_getaffinity(0, sizeof(set), &set) == 0 ? CPU_COUNT(&set) : 1;
}

int subprocess_run_batch(const struct subprocess_batch *batch, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	struct batch_run pool = {.batch = batch, .width = MIN(processor_count(), MAX_AT_ONCE)};
	sigset_t awaited = temp_dir_stop_signals(), earlier;
	int r = 0;

	signal(SIGCHLD, SIG_DFL); /* if it was ignored, no status would be kept */
	sigaddset(&awaited, SIGCHLD);
	sigprocmask(SIG_BLOCK, &awaited, &earlier);
	for (;;) {
		for (size_t slot = 0; r == 0 && slot < pool.width; slot++)
			r = tend(&pool, slot, error);
		if (r < 0 || pool.finished == batch->count)
			break;
		if (batch->what)
			progress_show_share(&progress, batch->what, pool.finished, batch->count);

		int number = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_nsec = TICK_NS});

		if (number > 0 && number != SIGCHLD) {
			raise(number); /* pending again, until the caller has tidied up */
			r = error_set(error, -EINTR, "interrupted");
		}
	}
	for (size_t slot = 0; slot < pool.width; slot++)
		subprocess_deinit(&pool.jobs[slot]);
	progress_end(&progress);
	sigprocmask(SIG_SETMASK, &earlier, NULL);
	return r;
}

/* Lends the caller's job to a batch, and takes it back. */
static int exchange(void *context, size_t index _unused_, struct subprocess *job,
		    struct error *error _unused_)
{
	struct subprocess *own = context, held = *job;

	*job = *own;
	*own = held;
	return 0;
}

int subprocess_run(struct subprocess *job, const char *what, struct error *error)
{
	return subprocess_run_batch(&(struct subprocess_batch){what, 1, exchange, exchange, job},
				    error);
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *subprocess_find_program(const char *name)
{
	if (strchr(name, '/'))
		return is_program(name) ? strdup(name) : NULL;
	for (const char *rest = getenv("PATH") ?: "/usr/bin:/bin"; *rest;) {
		int length = strcspn(rest, ":");
		_cleanup_free_ char *path = text_format("%.*s/%s", length, rest, name);

		if (length && path && is_program(path))
			return TAKE_PTR(path);
		rest += length + (rest[length] == ':');
	}
	return NULL;
}
