/* Unix sockets of type SOCK_SEQPACKET that never block. Functions fail with a negative errno. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/macros.h"

#define SOCKET_MAX_FDS 2

/* These return the descriptor. */
int socket_listen(int backlog, const struct sockaddr_un *address, socklen_t size);
int socket_listen_abstract(int backlog, const char *format, ...) _printf_(2);
int socket_connect(const struct sockaddr_un *address, socklen_t size);
int socket_connect_abstract(const char *format, ...) _printf_(1);

int socket_peer(int connection, struct ucred *peer);
/* Sends one packet, with at most SOCKET_MAX_FDS descriptors. */
int socket_send(int connection, struct iovec *pieces, size_t piece_count, const int *fds,
		size_t fd_count);
/* Sends one descriptor, in a packet of one byte. */
int socket_send_fd(int connection, int fd);
