#include "agent/inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/nesting.h"
#include "base/socket.h"
#include "output/directory.h"
#include "runtime/counters/protocol.h"

/*
 * Descriptors in flight count against their sender's limit, usually 1,024. A message has at most
 * two, so even a full backlog at a stopped agent leaves a program room to pass its own descriptors.
 */
#define BACKLOG 384
#define MAX_MESSAGE_BYTES                                                                          \
	(sizeof(struct nesting_packet) + sizeof(struct protocol_message) +                         \
	 PROTOCOL_MAX_COMMAND_BYTES + PROTOCOL_MAX_VARIABLES * PROTOCOL_MAX_VARIABLE_BYTES)

socklen_t inbox_address(int dir_fd, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	snprintf(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/" SOCKET_FILE,
		 dir_fd);
	return sizeof(*address);
}

int inbox_listen_by_pid(void)
{
	return socket_listen_abstract(BACKLOG, PROTOCOL_SOCKET_PREFIX "%d", getpid());
}

int inbox_open(struct inbox *inbox, uint64_t name, int pid_listener, int dir_fd,
	       struct error *error)
{
	struct sockaddr_un address;
	socklen_t size = inbox_address(dir_fd, &address);
	/* Programs that drop privileges must reach the socket too; dispatch.c checks senders. */
	mode_t mask = umask(0);

	inbox->listeners[0] =
		socket_listen_abstract(BACKLOG, PROTOCOL_SOCKET_PREFIX "%016" PRIx64, name);
	inbox->listeners[1] = pid_listener;
	inbox->listeners[2] = socket_listen(BACKLOG, &address, size);
	umask(mask);
	inbox->dir_fd = inbox->listeners[2] < 0 ? -1 : dir_fd;
	inbox->is_open = true;

	int r = inbox->listeners[0];

	/*
	 * The last two listeners may fail: a process in another pid namespace can have our pid, and
	 * some file systems cannot hold sockets.
	 */
	if (r >= 0 && inbox->listeners[1] != -EADDRINUSE)
		r = inbox->listeners[1];
	return r < 0 ? error_system(error, r, "cannot listen for programs") : 0;
}

static void take_fds(struct msghdr *packet, struct envelope *envelope)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(packet);

	if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
		return;
	envelope->fd_count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(envelope->fds, CMSG_DATA(control), envelope->fd_count * sizeof(int));
}

int envelope_receive(struct envelope *envelope, int connection)
{
	static uint64_t bytes[MAX_MESSAGE_BYTES / 8];
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(INBOX_MAX_FDS * sizeof(int))];
	} control;
	struct iovec piece = {bytes, sizeof(bytes)};
	struct msghdr packet = {.msg_iov = &piece,
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = sizeof(control)};
	ssize_t got =
		TEMP_FAILURE_RETRY(recvmsg(connection, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));

	envelope->connection = connection;
	envelope->bytes = bytes;
	envelope->size = MAX(got, 0);
	envelope->fd_count = 0;
	if (got < 0)
		return -errno;
	take_fds(&packet, envelope);
	return 0;
}

void envelope_close_fds(struct envelope *envelope)
{
	while (envelope->fd_count)
		close(envelope->fds[--envelope->fd_count]);
}

/* Handles a connection's message and closes it. False, leaving it open, if nothing came yet. */
static bool receive(struct inbox *inbox, int fd)
{
	struct envelope envelope;
	int r = envelope_receive(&envelope, fd);

	if (r == -EAGAIN)
		return false;
	if (envelope.size && socket_peer(fd, &envelope.peer) == 0)
		inbox->handle(inbox->context, &envelope);
	else if (envelope.size || r < 0)
		inbox->failures++;
	envelope_close_fds(&envelope);
	cleanup_close(&envelope.connection);
	return true;
}

/*
 * Closes a connection that has been silent. After the shutdown a send fails at the sender, and one
 * last read takes anything sent before. So no message is lost unnoticed.
 */
static void dismiss(struct inbox *inbox, int fd)
{
	inbox->failures += shutdown(fd, SHUT_RD) < 0;
	if (!receive(inbox, fd))
		close(fd);
}

/* Keeps a connection for a later try. If too many are waiting, dismisses the oldest. */
static void keep_silent(struct inbox *inbox, int fd)
{
	if (inbox->silent_count == INBOX_MAX_SILENT) {
		dismiss(inbox, inbox->silent[0]);
		memmove(inbox->silent, inbox->silent + 1, --inbox->silent_count * sizeof(int));
	}
	inbox->silent[inbox->silent_count++] = fd;
}

static void retry_silent(struct inbox *inbox)
{
	size_t kept = 0;

	for (size_t i = 0; i < inbox->silent_count; i++)
		if (!receive(inbox, inbox->silent[i]))
			inbox->silent[kept++] = inbox->silent[i];
	inbox->silent_count = kept;
}

/* Accepts up to a little more than the backlog holds, so a flood cannot keep the agent here. */
static bool accept_all(struct inbox *inbox, int listener)
{
	int fd = 0, count = 0;

	for (; count <= BACKLOG + 1; count++) {
		fd = TEMP_FAILURE_RETRY(
			accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
		if (fd < 0)
			break;
		/* A parent's first message, which names its file, must come before its child's. */
		retry_silent(inbox);
		if (!receive(inbox, fd))
			keep_silent(inbox, fd);
	}
	inbox->is_behind |= fd < 0 && errno != EAGAIN && errno != EINVAL;
	return count;
}

bool inbox_poll(struct inbox *inbox)
{
	struct pollfd fds[INBOX_LISTENERS];
	bool any = false;

	if (!inbox->is_open)
		return false;
	inbox->is_behind = false;
	retry_silent(inbox);
	for (size_t i = 0; i < INBOX_LISTENERS; i++)
		fds[i] = (struct pollfd){inbox->listeners[i], POLLIN, 0};

	bool ask_all = poll(fds, INBOX_LISTENERS, 0) < 0;

	for (size_t i = 0; i < INBOX_LISTENERS; i++)
		if (fds[i].fd >= 0 && (ask_all || fds[i].revents))
			any |= accept_all(inbox, fds[i].fd);
	return any;
}

void inbox_close(struct inbox *inbox)
{
	if (!TAKE(inbox->is_open, false))
		return;
	inbox->is_behind = false;
	if (inbox->dir_fd >= 0)
		unlinkat(inbox->dir_fd, SOCKET_FILE, 0);
	for (size_t i = 0; i < INBOX_LISTENERS; i++) {
		if (inbox->listeners[i] < 0)
			continue;
		shutdown(inbox->listeners[i], SHUT_RD);
		accept_all(inbox, inbox->listeners[i]);
		cleanup_close(&inbox->listeners[i]);
	}
	for (size_t i = 0; i < inbox->silent_count; i++)
		dismiss(inbox, inbox->silent[i]);
	inbox->silent_count = 0;
	inbox->failures += TAKE(inbox->is_behind, false);
}
