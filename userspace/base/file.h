/*
 * Whole reads and writes, which carry on after EINTR and short counts. Functions return 0 or a
 * negative errno, unless their comment says otherwise.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/uio.h>

#include "base/buffer.h"

/* -ENODATA when the file ends first. */
int file_read_at(int fd, void *data, size_t size, uint64_t offset);
int file_write(int fd, const void *data, size_t size);
/* Leaves the file's position after the data. */
int file_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* Appends the rest of `fd` to `out`, with a NUL after its last byte. -EFBIG past `limit`. */
int file_read_rest(int fd, size_t limit, struct buffer *out);
/* Like file_read_rest(), for a regular file by name. Never waits for a FIFO or a device. */
int file_read(int dir_fd, const char *path, size_t limit, struct buffer *out);

/* Replaces `name` by rename, so the file has the old content or the new, even after a kill. */
int file_replace(int dir_fd, const char *name, const void *data, size_t size);
/* The same for content that lies in several places, so that it need not be copied together. */
int file_replace_pieces(int dir_fd, const char *name, const struct iovec *pieces, size_t count);
/* What file_replace() adds to a name until the file is whole. */
#define FILE_PARTIAL_SUFFIX ".partial"

/*
 * Writes a new file, in half the time of file_replace(). -EEXIST if the name is taken. A kill can
 * leave the file cut short, so nothing may refer to it before this returns.
 */
int file_create(int dir_fd, const char *name, const void *data, size_t size);

/* Whether both files exist, and the first was modified after the second. */
bool file_is_newer(const char *path, const char *other);
/* Writes the first `size` bytes of `from` to `to`. */
int file_send(int from, int to, uint64_t size);
/* The same for the bytes from `offset` on. They too go to the present position of `to`. */
int file_send_part(int from, int to, uint64_t offset, uint64_t size);
/* Copies a regular file to a name that must be free. */
int file_copy(int from_dir_fd, const char *from, int to_dir_fd, const char *to);

/* A stream that reads a file, or that writes a new one. NULL, with errno set, after a failure. */
FILE *file_open_stream(int dir_fd, const char *name, bool is_new);
/* Closes a stream, and says whether all that it was given was written. */
int file_close_stream(FILE *stream);

/* The text of the symbolic link at `path`, to free(); or NULL. */
char *file_read_link(const char *path);
/* Whether `folder` has an entry `name`, which may have several components. */
bool file_exists_in(const char *folder, const char *name);

/* Like mkdir -p. */
int file_make_directories(int dir_fd, const char *path);

/* Lets this process open as many files as its hard limit allows. Returns the limit in force. */
size_t file_raise_limit(void);

/* Opens the file behind `fd` anew, with the caller's present rights. Returns the descriptor. */
int file_reopen(int fd, int flags);
