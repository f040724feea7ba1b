#include "launch/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "base/cleanup.h"

void streams_reserve(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	cleanup_close(&fd);
}

void streams_detach(void)
{
	_cleanup_close_ int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null > STDOUT_FILENO) {
		dup2(null, STDIN_FILENO);
		dup2(null, STDOUT_FILENO);
	}
}

int streams_fork_with_socket(int *fd)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;

	_cleanup_close_ int parent_end = ends[0], child_end = ends[1];
	int pid = fork();

	if (pid < 0)
		return -errno;
	*fd = pid == 0 ? TAKE_FD(child_end) : TAKE_FD(parent_end);
	return pid;
}
