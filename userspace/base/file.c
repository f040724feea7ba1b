#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"

#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
#define CREATE_FLAGS (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)
#define READ_STEP_BYTES 16384
#define PROBE_BYTES 16

int file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)data + done, size - done, offset + done));

		if (got <= 0)
			return got < 0 ? -errno : -ENODATA;
		done += got;
	}
	return 0;
}

int file_write(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (put <= 0)
			return put < 0 ? -errno : -EIO;
		done += put;
	}
	return 0;
}

int file_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	return lseek(fd, offset, SEEK_SET) < 0 ? -errno : file_write(fd, data, size);
}

int file_read_rest(int fd, size_t limit, struct buffer *out)
{
	size_t start = out->size, step = READ_STEP_BYTES;
	struct stat status = {0};

	if (fstat(fd, &status) == 0 && status.st_size > 0) {
		if ((uint64_t)status.st_size > limit)
			return -EFBIG;
		/* Leave room for the read that finds the end, or the buffer would double. */
		step = status.st_size;
		if (ARRAY_RESERVE(out->data, out->capacity, start + step + 2 * PROBE_BYTES) < 0)
			return -ENOMEM;
	}
	for (;;) {
		uint8_t *room = buffer_extend(out, step);

		if (!room)
			return -ENOMEM;

		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, step));

		out->size -= step - MAX(got, 0);
		out->data[out->size] = '\0';
		if (got <= 0)
			return got < 0 ? -errno : 0;
		if (out->size - start > limit)
			return -EFBIG;
		step = out->size - start == (size_t)status.st_size ? PROBE_BYTES : READ_STEP_BYTES;
	}
}

int file_read(int dir_fd, const char *path, size_t limit, struct buffer *out)
{
	_cleanup_close_ int fd = openat(dir_fd, path, READ_FLAGS);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
	return file_read_rest(fd, limit, out);
}

int file_replace_pieces(int dir_fd, const char *name, const struct iovec *pieces, size_t count)
{
	_cleanup_free_ char *partial = text_format("%s" FILE_PARTIAL_SUFFIX, name);

	if (!partial)
		return -ENOMEM;
	unlinkat(dir_fd, partial, 0);

	int fd = openat(dir_fd, partial, CREATE_FLAGS, 0666);

	if (fd < 0)
		return -errno;

	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = file_write(fd, pieces[i].iov_base, pieces[i].iov_len);
	if (close(fd) < 0 && errno != EINTR && !r)
		r = -errno;
	if (!r && renameat(dir_fd, partial, dir_fd, name) < 0)
		r = -errno;
	if (r < 0)
		unlinkat(dir_fd, partial, 0);
	return r;
}

int file_replace(int dir_fd, const char *name, const void *data, size_t size)
{
	return file_replace_pieces(dir_fd, name, &(struct iovec){(void *)data, size}, 1);
}

int file_create(int dir_fd, const char *name, const void *data, size_t size)
{
	int fd = openat(dir_fd, name, CREATE_FLAGS, 0666);

	if (fd < 0)
		return -errno;

	int r = file_write(fd, data, size);

	if (close(fd) < 0 && errno != EINTR && !r)
		r = -errno;
	if (r < 0)
		unlinkat(dir_fd, name, 0);
	return r;
}

bool file_is_newer(const char *path, const char *other)
{
	struct stat first, second;

	if (stat(path, &first) < 0 || stat(other, &second) < 0)
		return false;
	if (first.st_mtim.tv_sec != second.st_mtim.tv_sec)
		return first.st_mtim.tv_sec > second.st_mtim.tv_sec;
	return first.st_mtim.tv_nsec > second.st_mtim.tv_nsec;
}

int file_send_part(int from, int to, uint64_t offset, uint64_t size)
{
	char step[64 << 10];
	int r = 0;

	for (uint64_t done = 0; r == 0 && done < size; done += sizeof(step)) {
		size_t part = MIN(size - done, sizeof(step));

		r = file_read_at(from, step, part, offset + done);
		if (r == 0)
			r = file_write(to, step, part);
	}
	return r;
}

int file_send(int from, int to, uint64_t size)
{
	return file_send_part(from, to, 0, size);
}

int file_copy(int from_dir_fd, const char *from, int to_dir_fd, const char *to)
{
	_cleanup_close_ int in = openat(from_dir_fd, from, READ_FLAGS);
	struct stat status;

	if (in < 0 || fstat(in, &status) < 0)
		return -errno;

	int out = openat(to_dir_fd, to, CREATE_FLAGS, 0666);

	if (out < 0)
		return -errno;

	int r = file_send(in, out, status.st_size);

	return close(out) < 0 && errno != EINTR && !r ? -errno : r;
}

FILE *file_open_stream(int dir_fd, const char *name, bool is_new)
{
	int fd = openat(dir_fd, name, is_new ? CREATE_FLAGS : READ_FLAGS, 0666);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, is_new ? "w" : "r");

	if (!stream)
		cleanup_close(&fd);
	return stream;
}

int file_close_stream(FILE *stream)
{
	bool has_failed = ferror(stream);

	if (fclose(stream) != 0)
		return -errno;
	return has_failed ? -EIO : 0;
}

char *file_read_link(const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target));

	return length < 0 ? NULL : strndup(target, length);
}

bool file_exists_in(const char *folder, const char *name)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s", folder, name) < (int)sizeof(path) &&
	       access(path, F_OK) == 0;
}

int file_make_directories(int dir_fd, const char *path)
{
	_cleanup_free_ char *copy = text_format("%s/", path);

	if (!copy)
		return -ENOMEM;
	for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdirat(dir_fd, copy, 0777) < 0 && errno != EEXIST)
			return -errno;
		*slash = '/';
	}
	return 0;
}

int file_reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	int reopened = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return reopened < 0 ? -errno : reopened;
}

size_t file_raise_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return 1024; /* the kernel's default */

	size_t earlier = limit.rlim_cur;

	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_max : earlier;
}
