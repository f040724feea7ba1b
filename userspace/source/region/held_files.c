#include "source/region/held_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/thread.h"

/* A thread's own table of descriptors. After its last file, the thread frees this and ends. */
struct side_table {
	char thread_path[64]; /* under /proc */
	sem_t ready;	      /* posted when the thread has set `exists` */
	sem_t removals;	      /* posted for each descriptor that the thread is to close */
	bool exists;
	size_t count;
	size_t removed_count;
	int fds[]; /* at first the descriptors to keep; then, in turn, the descriptors to close */
};

static int by_number(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0)
		continue;
}

/* Gives this thread a copy of the main table, and closes everything in the copy but `fds`. */
static bool copy_main_table(struct side_table *table)
{
	ssize_t length =
		readlink("/proc/thread-self", table->thread_path, sizeof(table->thread_path) - 1);
	unsigned next = 0;

	if (length <= 0 ||
	    close_range(table->fds[table->count - 1] + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0)
		return false;
	for (size_t i = 0; i < table->count; i++) {
		if (next < (unsigned)table->fds[i])
			close_range(next, table->fds[i] - 1, 0);
		next = table->fds[i] + 1;
	}
	return true;
}

static void *run_side_table(void *context)
{
	struct side_table *table = context;
	bool exists = copy_main_table(table);

	table->exists = exists;
	sem_post(&table->ready);
	if (!exists)
		return NULL;
	for (size_t i = 0; i < table->count; i++) {
		wait_for(&table->removals);
		close(table->fds[i]);
	}
	free(table);
	return NULL;
}

/*
 * Moves all held files from the main table to a new thread's table. On failure the files stay in
 * the main table, which can then fill up to RLIMIT_NOFILE.
 */
static void move_to_side_table(struct held_files *files)
{
	_cleanup_free_ struct side_table *table =
		calloc(1, sizeof(*table) + files->count * sizeof(int));
	struct held_file *file;
	pthread_t thread;

	if (!table)
		return;
	DL_FOREACH(files->in_main_table, file)
		table->fds[table->count++] = file->fd;
	qsort(table->fds, table->count, sizeof(int), by_number);
	sem_init(&table->ready, 0, 0);
	sem_init(&table->removals, 0, 0);
	if (thread_start(&thread, run_side_table, table) < 0)
		return;
	wait_for(&table->ready);
	if (!table->exists) {
		pthread_join(thread, NULL);
		return;
	}
	pthread_detach(thread);
	DL_FOREACH(files->in_main_table, file) {
		close(file->fd);
		file->table = table;
	}
	table = NULL; /* the thread frees it */
	files->in_main_table = NULL;
	files->count = 0;
}

void held_files_add(struct held_files *files, struct held_file *file, int fd)
{
	*file = (struct held_file){.fd = fd};
	DL_APPEND(files->in_main_table, file);
	if (++files->count >= files->capacity)
		move_to_side_table(files);
}

void held_files_remove(struct held_files *files, struct held_file *file)
{
	struct side_table *table = file->table;

	if (table) {
		table->fds[table->removed_count++] = file->fd;
		sem_post(&table->removals);
		return;
	}
	DL_DELETE(files->in_main_table, file);
	files->count--;
	close(file->fd);
}

int held_file_borrow(const struct held_file *file)
{
	char path[128];

	if (!file->table)
		return file->fd;
	snprintf(path, sizeof(path), "/proc/%s/fd/%d", file->table->thread_path, file->fd);

	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

void held_file_return(const struct held_file *file, int fd)
{
	if (file->table)
		cleanup_close(&fd);
}
