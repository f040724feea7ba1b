/*
 * An output file, appended to through a shared mapping.
 *
 * A store to a shared mapping is in the page cache at once, so it outlives the process as a write()
 * does, without the system call. The danger is SIGBUS, which a store raises when the disk is full.
 * So the file is not grown with ftruncate(), but by writing filler bytes, where a full disk is an
 * error code. Records then overwrite the filler:
 *
 *     [ records ][ filler ]
 *                ^cursor  ^end
 *
 * On copy-on-write and network file systems even overwriting needs new room. There, and after any
 * failure to map, the file is `plain`: each record is one write().
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/types.h>
#include <time.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

struct jit_file {
	bool is_open;
	bool plain;
	int fd;
	int open_flags;
	dev_t device;
	ino_t inode;
	uint64_t cursor; /* where the next record goes */
	uint64_t end;	 /* of the filler */
	uint8_t *window; /* maps from `window_offset` up to `end` */
	uint64_t window_offset;
	size_t step; /* how much filler was last added */
	char path[PATH_MAX];
};

/*
 * Opens `file->path`, which must be a regular file that this user owns. Symbolic links and files
 * with several hard links are refused.
 */
int jit_file_open(struct jit_file *file, int flags, bool plain);
void jit_file_close(struct jit_file *file);

/*
 * Checks that `file->fd` still refers to this file, reopens the file if it does not, and sets *size
 * to the file's size. Call this before using the descriptor: programs close descriptors that are
 * not theirs, and then reuse the numbers.
 */
int jit_file_check(struct jit_file *file, uint64_t *size);

/*
 * Makes one write at `offset`, and returns the count or a negative errno. Under O_APPEND the write
 * goes to the file's end, and `offset` must be the file's size.
 */
ssize_t jit_file_write(struct jit_file *file, const void *data, size_t size, uint64_t offset);
/* Like jit_file_write(), for filler bytes. It may write more than `wanted` bytes, or fewer. */
ssize_t jit_file_fill(struct jit_file *file, uint8_t filler, size_t wanted, uint64_t offset);

/* Maps from `cursor` to `end`. If that fails, the file is `plain` from here on. */
void jit_file_map(struct jit_file *file);
void jit_file_unmap(struct jit_file *file);

/* The cursor's address in the mapping. NULL if nothing is mapped, or `size` bytes do not fit. */
static inline uint8_t *jit_file_room(const struct jit_file *file, size_t size)
{
	if (!file->window || file->end - file->cursor < size)
		return NULL;
	return file->window + (file->cursor - file->window_offset);
}

static inline uint64_t jit_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static inline int jit_cancel_disable(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void jit_cancel_restore(const int *state)
{
	pthread_setcancelstate(*state, NULL);
}

/*
 * Disables thread cancellation until the end of the scope. Use it around system calls: a thread
 * that was cancelled in a system call would never release the library's lock.
 */
#define JIT_NO_CANCEL                                                                              \
	__attribute__((cleanup(jit_cancel_restore), unused)) int cancel_state = jit_cancel_disable()
