#include "toolchain/gcov/locked_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "toolchain/gcov/gcda.h"

#define NAP_NS NS_PER_MS
/* Each wait may take this many naps, however little patience is left. */
#define LEAST_NAPS 20

/* Sleeps briefly. Returns false instead when the time for waiting is used up. */
static bool nap(const struct locked_file *file, unsigned *naps)
{
	if (++*naps > LEAST_NAPS && *file->patience_ns < NAP_NS)
		return false;
	*file->patience_ns -= MIN(*file->patience_ns, NAP_NS);
	nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
	return true;
}

/* This kind of lock excludes libgcov's, and is not dropped when another thread closes the file. */
static int set_lock(int fd, short type)
{
	return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = type}) < 0 ? -errno : 0;
}

static int lock(const struct locked_file *file, unsigned *naps, struct error *error)
{
	int r;

	while ((r = set_lock(file->fd, F_WRLCK)) == -EAGAIN || r == -EACCES || r == -EINTR)
		if (!nap(file, naps))
			return error_set(error, -ETIMEDOUT, "another process keeps %s locked",
					 file->path);
	/* libgcov too goes on where a file system has no locks. */
	if (r == 0 || r == -ENOLCK || r == -ENOSYS || r == -EOPNOTSUPP)
		return 0;
	return error_system(error, r, "cannot lock %s", file->path);
}

static int read_content(const struct locked_file *file, struct buffer *content, struct error *error)
{
	content->size = 0;

	int r = lseek(file->fd, 0, SEEK_SET) < 0 ? -errno : 0;

	if (r == 0)
		r = file_read_rest(file->fd, GCDA_MAX_BYTES, content);
	return r < 0 ? error_system(error, r, "cannot read %s", file->path) : 0;
}

/* Opening a device or a FIFO can have effects of its own, so look before opening. */
static int open_regular(struct locked_file *file, struct error *error)
{
	_cleanup_close_ int handle = open(file->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (handle < 0 && errno == ENOENT)
		return 0;
	if (handle < 0 || fstat(handle, &file->status) < 0)
		return error_system(error, -errno, "cannot open %s", file->path);
	if (!S_ISREG(file->status.st_mode))
		return error_set(error, -EINVAL, "%s is not a regular file", file->path);

	int fd = file_reopen(handle, O_RDWR);

	if (fd < 0)
		return error_system(error, fd, "cannot open %s", file->path);
	file->fd = fd;
	return 0;
}

int locked_file_init(struct locked_file *file, const char *path, uint64_t *patience_ns,
		     struct buffer *content, struct error *error)
{
	*file = (struct locked_file){.path = path, .fd = -1, .patience_ns = patience_ns};
	content->size = 0;
	for (unsigned naps = 0;;) {
		struct stat named;
		int r = open_regular(file, error);

		/* -EAGAIN: another agent holds a lease for an instant, in is_open_elsewhere(). */
		if (r != -EAGAIN) {
			if (r < 0 || file->fd < 0)
				return r;
			r = lock(file, &naps, error);
			if (r < 0)
				return r;
			if (lstat(path, &named) == 0 && named.st_ino == file->status.st_ino)
				return read_content(file, content, error);
			cleanup_close(&file->fd);
		}
		if (!nap(file, &naps))
			return error_set(error, -ETIMEDOUT, "%s keeps being replaced", path);
	}
}

void locked_file_deinit(struct locked_file *file)
{
	cleanup_close(&file->fd);
}

static int create_partial(const char *partial)
{
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, fd = open(partial, flags, 0666);

	if (fd >= 0 || errno != ENOENT)
		return fd < 0 ? -errno : fd;

	_cleanup_free_ char *copy = strdup(partial);
	int r = copy ? file_make_directories(AT_FDCWD, dirname(copy)) : -ENOMEM;

	if (r < 0)
		return r;
	fd = open(partial, flags, 0666);
	return fd < 0 ? -errno : fd;
}

static int fill_partial(const struct locked_file *file, int fd, const struct buffer *content)
{
	int r = file_write(fd, content->data, content->size);

	/* Only root can keep the owner, and only a member the group; the counts matter more. */
	if (r == 0 && file->fd >= 0) {
		if (fchown(fd, file->status.st_uid, file->status.st_gid) < 0)
			(void)!fchown(fd, -1, file->status.st_gid);
		fchmod(fd, file->status.st_mode & ACCESSPERMS);
	}
	return close(fd) < 0 && errno != EINTR && r == 0 ? -errno : r;
}

static int move_in(const struct locked_file *file, const char *partial)
{
	if (file->fd >= 0)
		return rename(partial, file->path) < 0 ? -errno : 0;
	if (renameat2(AT_FDCWD, partial, AT_FDCWD, file->path, RENAME_NOREPLACE) == 0)
		return 0;
	/* NFS, for one, lacks that flag. */
	if (errno != EINVAL || link(partial, file->path) < 0)
		return -errno;
	unlink(partial);
	return 0;
}

int locked_file_replace(struct locked_file *file, const struct buffer *content, struct error *error)
{
	/* The temporary name does not extend the file's name, which may be as long as allowed. */
	const char *slash = strrchr(file->path, '/');
	_cleanup_free_ char *partial =
		text_format("%.*s.profkeep-%d-%llx" FILE_PARTIAL_SUFFIX,
			    slash ? (int)(slash + 1 - file->path) : 0, file->path, getpid(),
			    (unsigned long long)clock_now_ns());
	int r = partial ? create_partial(partial) : -ENOMEM;

	if (r >= 0) {
		r = fill_partial(file, r, content);
		if (r == 0)
			r = move_in(file, partial);
		if (r < 0)
			unlink(partial);
	}
	return r < 0 ? error_system(error, r, "cannot write %s", file->path) : 0;
}

/*
 * Returns 1, 0, or a negative errno. The test is to ask for a write lease, which the kernel grants
 * only if nobody else has the file open.
 */
static int is_open_elsewhere(int fd)
{
	/* Opening a leased file signals the holder. SIGURG is ignored by default. */
	if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_WRLCK) < 0)
		return errno == EAGAIN ? 1 : -errno;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return 0;
}

/*
 * Closes the replaced file, and fails if another process still has it open for writing: what that
 * process writes will not reach the new file. The kernel grants a read lease only if there is no
 * writer, so this process must not be one either.
 */
static int check_no_writer(struct locked_file *file, struct error *error)
{
	_cleanup_close_ int reader = file_reopen(file->fd, O_RDONLY);

	cleanup_close(&file->fd);
	if (reader < 0 || fcntl(reader, F_SETSIG, SIGURG) < 0 ||
	    fcntl(reader, F_SETLEASE, F_RDLCK) == 0 || errno != EAGAIN)
		return 0;
	return error_set(error, -EBUSY,
			 "another process had %s open for writing when it was replaced",
			 file->path);
}

int locked_file_gather(struct locked_file *file, struct buffer *late, struct error *error)
{
	unsigned naps = 0;

	late->size = 0;
	if (file->fd < 0)
		return 0;
	/* A file that has another hard link is somebody's copy, and not ours to empty. */
	if (file->status.st_nlink > 1)
		return check_no_writer(file, error);
	if (TEMP_FAILURE_RETRY(ftruncate(file->fd, 0)) < 0)
		return error_system(error, -errno, "cannot empty the old %s", file->path);
	set_lock(file->fd, F_UNLCK);

	int others;

	while ((others = is_open_elsewhere(file->fd)) > 0 && nap(file, &naps))
		;
	/* Without leases, a waiter gets a moment to take the lock. */
	if (others < 0)
		nap(file, &naps);
	naps = 0;

	int r = lock(file, &naps, error);

	if (r == 0)
		r = read_content(file, late, error);
	if (r == 0 && others > 0)
		r = check_no_writer(file, error);
	return r;
}
