/* Unix sockets of type SOCK_SEQPACKET that never block. Functions fail with a negative errno. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/macros.h"

/* These return the descriptor. */
int socket_listen(int backlog, const struct sockaddr_un *address, socklen_t size);
int socket_listen_abstract(int backlog, const char *format, ...) _printf_(2);

int socket_peer(int connection, struct ucred *peer);
int socket_send_fd(int connection, int fd);
