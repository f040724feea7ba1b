/*
 * Changing a file that libgcov may be changing too, so that no kill can damage it.
 *
 * libgcov opens a .gcda, waits for a lock on it and rewrites it in place. A kill can cut such a
 * write short, so the agent writes a new file and renames it over the old file, while it holds the
 * same lock. But a libgcov that is waiting for the lock then has the old file open. So the agent
 * empties the old file, lets that libgcov write its counts there, and hands them to the caller to
 * be merged in turn.
 */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"

struct locked_file {
	const char *path; /* borrowed */
	int fd;		  /* -1 when there is no file yet */
	struct stat status;
	uint64_t *patience_ns; /* borrowed: the time left for waiting, which waits use up */
};

/* Locks a regular file, if there is one, and reads it. -ETIMEDOUT if it stays locked. */
int locked_file_init(struct locked_file *file, const char *path, uint64_t *patience_ns,
		     struct buffer *content, struct error *error);
void locked_file_deinit(struct locked_file *file);

/*
 * Replaces the file, and creates directories as needed. Returns -EEXIST when another process has
 * created the file meanwhile; the caller should then start again.
 */
int locked_file_replace(struct locked_file *file, const struct buffer *content,
			struct error *error);
/*
 * Call after a replacement. Waits for the processes that had the old file open, as long as the
 * patience lasts, and reads what they wrote into `late`. -EBUSY if such a process may write later.
 */
int locked_file_gather(struct locked_file *file, struct buffer *late, struct error *error);
