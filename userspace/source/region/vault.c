#include "source/region/vault.h"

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

struct shelf {
	char directory[64]; /* of its descriptors, under /proc */
	sem_t ready, dropped;
	bool has_table;
	size_t count;
	size_t dropped_count;
	int fds[]; /* first those that it holds; then, one by one, those to close */
};

static int by_number(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0)
		;
}

/* Takes a copy of the table, and keeps only its own files in it. */
static bool take_table(struct shelf *shelf)
{
	ssize_t length =
		readlink("/proc/thread-self", shelf->directory, sizeof(shelf->directory) - 1);
	unsigned next = 0;

	if (length <= 0 ||
	    close_range(shelf->fds[shelf->count - 1] + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0)
		return false;
	for (size_t i = 0; i < shelf->count; next = shelf->fds[i++] + 1)
		if (next < (unsigned)shelf->fds[i])
			close_range(next, shelf->fds[i] - 1, 0);
	return true;
}

static void *keep_shelf(void *context)
{
	struct shelf *shelf = context;
	bool has_table = shelf->has_table = take_table(shelf);

	sem_post(&shelf->ready);
	if (!has_table)
		return NULL;
	for (size_t i = 0; i < shelf->count; i++) {
		wait_for(&shelf->dropped);
		close(shelf->fds[i]);
	}
	free(shelf);
	return NULL;
}

/* On failure the files stay where they are, and the limit itself decides. */
static void shelve(struct vault *vault)
{
	_cleanup_free_ struct shelf *shelf = calloc(1, sizeof(*shelf) + vault->count * sizeof(int));
	struct deposit *deposit;
	pthread_t thread;

	if (!shelf)
		return;
	DL_FOREACH(vault->near, deposit)
		shelf->fds[shelf->count++] = deposit->fd;
	qsort(shelf->fds, shelf->count, sizeof(int), by_number);
	sem_init(&shelf->ready, 0, 0);
	sem_init(&shelf->dropped, 0, 0);
	if (thread_start(&thread, keep_shelf, shelf) < 0)
		return;
	wait_for(&shelf->ready);
	if (!shelf->has_table) {
		pthread_join(thread, NULL);
		return;
	}
	pthread_detach(thread);
	DL_FOREACH(vault->near, deposit) {
		close(deposit->fd);
		deposit->shelf = shelf;
	}
	shelf = NULL;
	vault->near = NULL;
	vault->count = 0;
}

void vault_put(struct vault *vault, struct deposit *deposit, int fd)
{
	*deposit = (struct deposit){.fd = fd};
	DL_APPEND(vault->near, deposit);
	if (++vault->count >= vault->capacity)
		shelve(vault);
}

void vault_drop(struct vault *vault, struct deposit *deposit)
{
	struct shelf *shelf = deposit->shelf;

	if (shelf) {
		shelf->fds[shelf->dropped_count++] = deposit->fd;
		sem_post(&shelf->dropped);
		return;
	}
	DL_DELETE(vault->near, deposit);
	vault->count--;
	close(deposit->fd);
}

int vault_borrow(const struct deposit *deposit)
{
	char path[128];

	if (!deposit->shelf)
		return deposit->fd;
	snprintf(path, sizeof(path), "/proc/%s/fd/%d", deposit->shelf->directory, deposit->fd);

	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

void vault_give_back(const struct deposit *deposit, int fd)
{
	if (deposit->shelf)
		cleanup_close(&fd);
}
