#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BLOCK_BYTES 4096
#define MAX_STEP_BLOCKS 64

/* Whether the file system is expected to overwrite data without needing new room on the disk. */
static bool overwrites_in_place(int fd)
{
	enum {
		EXT4 = 0xef53,
		XFS = 0x58465342,
		TMPFS = 0x01021994,
		OVERLAY = 0x794c7630
	};
	struct statfs system;

	return fstatfs(fd, &system) == 0 && (system.f_type == EXT4 || system.f_type == XFS ||
					     system.f_type == TMPFS || system.f_type == OVERLAY);
}

static int open_path(const char *path, int flags, struct stat *status)
{
	int fd;

	do
		fd = open(path, flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
			  0600);
	while (fd < 0 && errno == EINTR);
	if (fd < 0)
		return -errno;

	/* In a program that has closed its standard output, printf() must not land here. */
	if (fd <= STDERR_FILENO) {
		int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), code = errno;

		close(fd);
		if (higher < 0)
			return -code;
		fd = higher;
	}
	if (fstat(fd, status) < 0) {
		int code = errno;

		close(fd);
		return -code;
	}
	return fd;
}

/*
 * A cheaper fstat(), which fills in only the device, the inode and the size. fstat() also asks for
 * the file's times. Since Linux 6.13 that makes the next write store finer times, at three times
 * the cost. The system call is made directly, because musl has no statx() before 1.2.5.
 */
static int identify(int fd, struct stat *status)
{
	enum {
		WANT_INODE = 0x100,
		WANT_SIZE = 0x200
	};
	struct {
		uint64_t skipped[4], inode, size, also_skipped[11];
		uint32_t major, minor;
		uint64_t rest[14];
	} answer;

	if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH, WANT_INODE | WANT_SIZE, &answer) < 0)
		return fstat(fd, status);
	status->st_dev = makedev(answer.major, answer.minor);
	status->st_ino = answer.inode;
	status->st_size = answer.size;
	return 0;
}

static bool is_same(const struct jit_file *file, const struct stat *status)
{
	return status->st_dev == file->device && status->st_ino == file->inode;
}

int jit_file_open(struct jit_file *file, int flags, bool plain)
{
	struct stat status = {0};
	int fd = open_path(file->path, flags, &status);

	if (fd < 0)
		return fd;
	if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink != 1) {
		close(fd);
		return -EPERM;
	}
	file->is_open = true;
	file->plain = plain || !overwrites_in_place(fd);
	file->fd = fd;
	file->open_flags = flags & O_APPEND;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->cursor = file->end = file->step = 0;
	return 0;
}

/* False if the program has closed the descriptor, and perhaps reused its number. */
static bool still_owns_fd(const struct jit_file *file)
{
	struct stat status;

	if (fstat(file->fd, &status) < 0)
		return errno != EBADF;
	return is_same(file, &status);
}

void jit_file_close(struct jit_file *file)
{
	jit_file_unmap(file);
	if (file->is_open && still_owns_fd(file))
		close(file->fd);
	file->is_open = false;
}

int jit_file_check(struct jit_file *file, uint64_t *size)
{
	struct stat status = {0};

	if (identify(file->fd, &status) < 0 && errno != EBADF)
		return -errno;
	if (!is_same(file, &status)) {
		int fd = open_path(file->path, file->open_flags, &status);

		if (fd < 0)
			return fd;
		if (!is_same(file, &status)) {
			close(fd);
			return -ESTALE;
		}
		file->fd = fd;
	}
	*size = status.st_size;
	return 0;
}

static ssize_t write_parts(struct jit_file *file, const struct iovec *parts, int count,
			   uint64_t offset)
{
	struct rlimit limit;
	ssize_t written;

	/*
	 * A write that crosses the size limit is cut short; one that starts at it raises SIGXFSZ.
	 */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0)
		return -errno;
	if (offset >= limit.rlim_cur)
		return -EFBIG;
	do {
		if (file->open_flags & O_APPEND)
			written = writev(file->fd, parts, count);
		else
			written = pwritev(file->fd, parts, count, offset);
	} while (written < 0 && errno == EINTR);
	if (written <= 0)
		return written < 0 ? -errno : -EIO;
	return written;
}

ssize_t jit_file_write(struct jit_file *file, const void *data, size_t size, uint64_t offset)
{
	return write_parts(file, &(struct iovec){(void *)data, size}, 1, offset);
}

ssize_t jit_file_fill(struct jit_file *file, uint8_t filler, size_t wanted, uint64_t offset)
{
	struct iovec parts[MAX_STEP_BLOCKS];
	uint8_t block[BLOCK_BYTES];
	int count = 0;

	/* Doubling keeps the files of a process with few functions small. */
	if (wanted < 2 * file->step)
		wanted = 2 * file->step;
	memset(block, filler, sizeof(block));
	for (file->step = 0; file->step < wanted && count < MAX_STEP_BLOCKS; count++) {
		parts[count] = (struct iovec){block, sizeof(block)};
		file->step += sizeof(block);
	}
	return write_parts(file, parts, count, offset);
}

void jit_file_map(struct jit_file *file)
{
	uint64_t offset = file->cursor & -(uint64_t)sysconf(_SC_PAGESIZE);
	size_t size = file->end - offset;
	void *window = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, offset);

	if (window == MAP_FAILED) {
		file->plain = true;
		return;
	}
	file->window = window;
	file->window_offset = offset;
	/* Faults all the pages in, with an error in place of SIGBUS. EINVAL before Linux 5.14. */
	if (madvise(window, size, MADV_POPULATE_WRITE) < 0 && errno != EINVAL) {
		jit_file_unmap(file);
		file->plain = true;
	}
}

void jit_file_unmap(struct jit_file *file)
{
	if (file->window)
		munmap(file->window, file->end - file->window_offset);
	file->window = NULL;
}
