/*
 * Keeping a program's file for later, without the program noticing.
 *
 * An open file keeps its file system from being unmounted, and on NFS or FUSE its folder from being
 * removed. So a file stays open only on a local mount that the run needs anyway, and any other is
 * copied into memory.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `output_fd` is a directory that the run needs, or AT_FDCWD. */
bool keeping_may_stay_open(int fd, int output_fd);
/* Returns a descriptor of a copy in memory; or -1, as for a file that is too large. */
int keeping_copy(int fd, uint64_t size);
