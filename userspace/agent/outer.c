#include "agent/outer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/socket.h"

/* How long to wait for a busy or stopped outer agent. Our own sockets fill up meanwhile. */
#define PATIENCE_NS (2 * NS_PER_S)
#define MAX_ANCESTORS 256

/* Pauses and returns true while a call that failed with `code` is worth making again. */
static bool wait_for_room(int code, uint64_t since_ns)
{
	if ((code != -EAGAIN && code != -ETOOMANYREFS) || clock_now_ns() - since_ns > PATIENCE_NS)
		return false;
	poll(NULL, 0, 1);
	return true;
}

static int connect_patiently(const struct sockaddr_un *address, socklen_t size)
{
	uint64_t since_ns = clock_now_ns();
	int fd;

	do
		fd = socket_connect(address, size);
	while (wait_for_room(fd, since_ns));
	return fd;
}

static int connect_by_name(const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
			      PROTOCOL_SOCKET_PREFIX "%s", name);

	return connect_patiently(&address, offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

/* Connects through a descriptor, since the path can be too long for a socket address. */
static int connect_by_path(const char *path)
{
	_cleanup_close_ int path_fd = open(path, O_PATH | O_CLOEXEC);
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (path_fd < 0)
		return -errno;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);
	return connect_patiently(&address, sizeof(address));
}

static int connect_by_variable(const char *text, uint64_t *token)
{
	enum {
		VERSION,
		TOKEN,
		NAME,
		PID,
		FILTERS,
		FLAGS,
		FIELD_COUNT
	};
	uint64_t fields[FIELD_COUNT];
	char name[32];

	if (*text == '/')
		return connect_by_path(text);
	for (int i = 0; i < FIELD_COUNT; i++) {
		char *end;

		fields[i] = strtoull(text, &end, 16);
		if (*end != ':')
			return -EINVAL;
		text = end + 1;
	}
	snprintf(name, sizeof(name), "%016" PRIx64, fields[NAME]);

	int fd = connect_by_name(name);

	if (fd < 0)
		fd = connect_by_path(text);
	if (fd >= 0)
		*token = fields[TOKEN];
	return fd;
}

/*
 * For when sudo or `env -i` has removed the variable. The outer agent is the subreaper of its tree,
 * and so an ancestor.
 */
static int connect_to_ancestor(void)
{
	struct proc_stat stat = {.parent_pid = getppid()};

	for (int i = 0; i < MAX_ANCESTORS && stat.parent_pid > 0; i++) {
		struct ucred peer;
		char name[32];

		snprintf(name, sizeof(name), "%d", stat.parent_pid);

		_cleanup_close_ int fd = connect_by_name(name);

		/* Anyone can bind an abstract name. */
		if (fd >= 0 && socket_peer(fd, &peer) == 0 && peer.pid == stat.parent_pid)
			return TAKE_FD(fd);
		if (proc_stat(stat.parent_pid, &stat) < 0)
			break;
	}
	return -ENOENT;
}

void outer_connect(struct outer *outer)
{
	const char *variable = getenv(PROTOCOL_AGENT_VARIABLE);
	int fd = variable ? connect_by_variable(variable, &outer->token) : -ENOENT;
	struct ucred peer;

	if (fd < 0)
		fd = connect_to_ancestor();
	outer->fd = MAX(fd, -1);
	/* A process outside our pid namespace has no pid in it. */
	outer->shares_pids = fd >= 0 && socket_peer(fd, &peer) == 0 && peer.pid;
	outer_tell(outer, NESTING_HELLO);
}

void outer_close(struct outer *outer)
{
	cleanup_close(&outer->fd);
}

static int try_to_send(const struct outer *outer, struct nesting_packet packet,
		       struct iovec message, const int *fds, size_t fd_count)
{
	struct iovec pieces[] = {{&packet, sizeof(packet)}, message};

	packet.head = (struct protocol_head){PROTOCOL_MAGIC, PROTOCOL_VERSION, PROTOCOL_NESTED};
	packet.token = outer->token;
	return socket_send(outer->fd, pieces, ARRAY_SIZE(pieces), fds, fd_count);
}

/*
 * Closes the link after a failure to send. It first enlarges the send buffer and tries to say
 * NESTING_DELIVERING. Otherwise the outer agent would take this agent for dead, and deliver the
 * same counts again.
 */
static void give_up(struct outer *outer)
{
	int room = INT_MAX / 2;

	setsockopt(outer->fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room));
	try_to_send(outer, (struct nesting_packet){.verb = NESTING_DELIVERING}, (struct iovec){0},
		    NULL, 0);
	outer_close(outer);
}

static void send_packet(struct outer *outer, struct nesting_packet packet, struct iovec message,
			const int *fds, size_t fd_count)
{
	uint64_t since_ns = clock_now_ns();
	int r;

	do
		r = try_to_send(outer, packet, message, fds, fd_count);
	while (wait_for_room(r, since_ns));
	if (r < 0)
		give_up(outer);
}

void outer_forward(struct outer *outer, const struct envelope *envelope,
		   const struct arrival *arrival)
{
	struct nesting_packet packet = {
		.verb = NESTING_MESSAGE,
		.pid = outer->shares_pids ? arrival->pid : 0,
		.uid = arrival->uid,
	};
	size_t fd_count = MIN(arrival->fd_count, SOCKET_MAX_FDS);
	_cleanup_close_ int memfd = -1;
	int fds[SOCKET_MAX_FDS];

	if (outer->fd < 0)
		return;
	memcpy(fds, arrival->fds, fd_count * sizeof(*fds));
	/*
	 * Send a newly opened descriptor. The runtime's own open file carries the lock, and would
	 * keep the region from ending while it is in transit.
	 */
	if (arrival->message->fields.head.type == PROTOCOL_REGION) {
		memfd = regions_open_memfd(arrival);
		fds[0] = memfd;
		if (memfd < 0)
			fd_count = 0;
	}
	send_packet(outer, packet, (struct iovec){(void *)envelope->bytes, envelope->size}, fds,
		    fd_count);
}

void outer_tell(struct outer *outer, enum nesting_verb verb)
{
	if (outer->fd < 0 || outer->told & 1U << verb)
		return;
	outer->told |= 1U << verb;
	send_packet(outer, (struct nesting_packet){.verb = verb}, (struct iovec){0}, NULL, 0);
}
