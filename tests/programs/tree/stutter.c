/* Preloaded into profkeep, makes its reads and writes of regular files short or interrupted. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORT_BYTES 61

static int interrupts;

__attribute__((constructor)) static void start(void)
{
	interrupts = !strcmp(getenv("STUTTER") ?: "", "interrupted");
	unsetenv("LD_PRELOAD");
}

static ssize_t stutter(long call, int fd, const void *data, size_t size, off_t offset)
{
	static unsigned turn;
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
		if (interrupts && ++turn % 2) {
			errno = EINTR;
			return -1;
		}
		if (!interrupts && size > SHORT_BYTES)
			size = SHORT_BYTES;
	}
	return syscall(call, fd, data, size, offset);
}

ssize_t read(int fd, void *data, size_t size)
{
	return stutter(SYS_read, fd, data, size, 0);
}

ssize_t pread(int fd, void *data, size_t size, off_t offset)
{
	return stutter(SYS_pread64, fd, data, size, offset);
}

ssize_t write(int fd, const void *data, size_t size)
{
	return stutter(SYS_write, fd, data, size, 0);
}
