/*
 * Which file a region belongs to.
 *
 * A module's first region comes with a descriptor of its file. A sequel, after a fork or a reset,
 * only names the file by device, inode, size and time, and several files can have had that name one
 * after the other. But a process that has a file mapped keeps its inode from being used again. So a
 * sequel belongs to the file that was last sent under its name before the sequel itself was sent.
 */
#pragma once

#include "collect/catalog.h"

struct origins {
	struct file_name *by_name;
};

void origins_deinit(struct origins *origins);

/*
 * Reads `file_fd`, the module's file that process `pid` sent with its first region, `memfd`. Fails
 * with -ESTALE when the file may have changed since the process ran it, and with -EINVAL when
 * `file_fd` is not a regular file.
 */
int origins_read_first(struct origins *origins, struct catalog *catalog,
		       const struct protocol_message *message, int memfd, int file_fd, int pid,
		       const struct binary **binary);
/* Finds a sequel's file. -ESTALE if that file was stale, and -EINVAL if none was sent. */
int origins_find_sequel(const struct origins *origins, const struct protocol_message *message,
			const struct binary **binary);
