#include "base/socket.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

int socket_listen(int backlog, const struct sockaddr_un *address, socklen_t size)
{
	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || bind(fd, (const struct sockaddr *)address, size) < 0 ||
	    listen(fd, backlog) < 0)
		return -errno;
	return TAKE_FD(fd);
}

/* Returns the address's size. */
__attribute__((format(printf, 2, 0))) static socklen_t
name_abstract(struct sockaddr_un *address, const char *format, va_list arguments)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	vsnprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, format, arguments);
	return offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1);
}

int socket_listen_abstract(int backlog, const char *format, ...)
{
	struct sockaddr_un address;
	va_list arguments;

	va_start(arguments, format);

	socklen_t size = name_abstract(&address, format, arguments);

	va_end(arguments);
	return socket_listen(backlog, &address, size);
}

int socket_connect(const struct sockaddr_un *address, socklen_t size)
{
	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)address, size)) < 0)
		return -errno;
	return TAKE_FD(fd);
}

int socket_connect_abstract(const char *format, ...)
{
	struct sockaddr_un address;
	va_list arguments;

	va_start(arguments, format);

	socklen_t size = name_abstract(&address, format, arguments);

	va_end(arguments);
	return socket_connect(&address, size);
}

int socket_peer(int connection, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, peer, &size) < 0 ? -errno : 0;
}

int socket_send(int connection, struct iovec *pieces, size_t piece_count, const int *fds,
		size_t fd_count)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(SOCKET_MAX_FDS * sizeof(int))];
	} control = {.bytes = {0}};
	struct msghdr packet = {.msg_iov = pieces, .msg_iovlen = piece_count};

	if (fd_count > SOCKET_MAX_FDS)
		return -EINVAL;
	if (fd_count) {
		control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	if (TEMP_FAILURE_RETRY(sendmsg(connection, &packet, MSG_NOSIGNAL | MSG_DONTWAIT)) < 0)
		return -errno;
	return 0;
}

int socket_send_fd(int connection, int fd)
{
	struct iovec piece = {"", 1};

	return socket_send(connection, &piece, 1, &fd, 1);
}
