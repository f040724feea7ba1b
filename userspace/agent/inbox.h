/* The agent's sockets. Each connection brings one message. Anyone on the machine can connect. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"

#define INBOX_LISTENERS 3
#define INBOX_MAX_SILENT 128
#define INBOX_MAX_FDS 253 /* the kernel's limit for one message */

/* One received packet, with its sender and its descriptors. */
struct envelope {
	int connection; /* a handler may take it, to answer later */
	struct ucred peer;
	const void *bytes;
	size_t size;
	int fds[INBOX_MAX_FDS];
	size_t fd_count;
};

/*
 * Takes the next packet from `connection`. The packet's bytes last until the next call. `size` is 0
 * when the peer has hung up, and after a failure. Does not set `peer`. Returns 0 or a negative
 * errno.
 */
int envelope_receive(struct envelope *envelope, int connection);
void envelope_close_fds(struct envelope *envelope);

struct inbox {
	int listeners[INBOX_LISTENERS];
	int dir_fd;		      /* borrowed; -1 if no socket could be made there */
	int silent[INBOX_MAX_SILENT]; /* accepted, and yet to say anything; oldest first */
	size_t silent_count;
	bool is_open;
	bool is_behind;	   /* the last poll left a connection that it could not accept */
	uint64_t failures; /* connections that may have brought a message, and were lost */
	void (*handle)(void *context, struct envelope *envelope);
	void *context;
};

/* The socket by which programs find the agent among their ancestors; or a negative errno. */
int inbox_listen_by_pid(void);
/*
 * Listens under the abstract `name` and in the directory, and takes over `pid_listener`, which is a
 * result of inbox_listen_by_pid(). Set the handler first.
 */
int inbox_open(struct inbox *inbox, uint64_t name, int pid_listener, int dir_fd,
	       struct error *error);
/* Turns new connections away, and handles the connections that were already made. */
void inbox_close(struct inbox *inbox);

/*
 * Handles every connection made before the call, or else sets `is_behind`. Returns whether it
 * accepted any connection.
 */
bool inbox_poll(struct inbox *inbox);

/* The address of the socket in a directory, however long its path. Returns its length. */
socklen_t inbox_address(int dir_fd, struct sockaddr_un *address);
