/* Reading counters out of a file: a region's memfd, or a process's memory. */
#pragma once

#include "toolchain/toolchain.h"

/* Appends the section, whose bytes are at `offset` in the file. 0 or a negative errno. */
int pages_read(int fd, uint64_t offset, struct section section, struct snapshot *out);
