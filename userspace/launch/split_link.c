#include "launch/split_link.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "agent/inbox.h"
#include "base/socket.h"

static bool is_readable(int link, int timeout_ms)
{
	struct pollfd wake = {link, POLLIN, 0};

	return TEMP_FAILURE_RETRY(poll(&wake, 1, timeout_ms)) > 0;
}

bool split_link_is_ready(int link)
{
	return is_readable(link, 0);
}

/* All the messages together are smaller than a socket's buffer, so there is always room. */
int split_link_send(int link, const void *message, size_t size)
{
	return socket_send(link, &(struct iovec){(void *)message, size}, 1, NULL, 0);
}

int split_link_receive(int link, void *message, size_t size)
{
	ssize_t got;

	/* ECONNRESET comes once, ahead of what the other side sent before it hung up. */
	do {
		is_readable(link, -1);
		got = recv(link, message, size, MSG_DONTWAIT | MSG_TRUNC);
	} while (got < 0 && (errno == ECONNRESET || errno == EAGAIN || errno == EINTR));
	if (got < 0)
		return -errno;
	if (got == 0)
		return -EPIPE;
	return (size_t)got == size ? 0 : -EPROTO;
}

int split_link_send_fd(int link, int fd)
{
	return fd < 0 ? split_link_send(link, "", 1) : socket_send_fd(link, fd);
}

int split_link_receive_fd(int link, int *fd)
{
	struct envelope envelope;

	is_readable(link, -1);

	int r = envelope_receive(&envelope, link);

	if (r < 0)
		return r;
	*fd = envelope.fd_count ? envelope.fds[--envelope.fd_count] : -1;
	envelope_close_fds(&envelope);
	return envelope.size ? 0 : -EPIPE;
}
