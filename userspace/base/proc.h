/* Looking at other processes through /proc. Functions return 0 or a negative errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct proc_stat {
	int pid;
	int parent_pid;
	char name[64];
	bool is_zombie;
	bool is_plain_fork; /* it has not run a program of its own */
	int thread_count;
	int exit_status;     /* of a zombie */
	uint64_t start_ns;   /* on the monotonic clock, to a tick */
	uint64_t start_code; /* 0 for a kernel thread or a zombie */
};

struct proc_map {
	uint64_t start, end, offset, inode;
	bool is_writable, is_shared;
	const char *path;
};

/* Opens /proc/PID/NAME, with root's rights where the process has them. Returns the descriptor. */
int proc_open(int pid, const char *name, int flags);
/* Appends at most `limit` bytes of it to `out`, and a NUL after them. */
int proc_read(int pid, const char *name, size_t limit, struct buffer *out);
int proc_stat(int pid, struct proc_stat *stat);

/* Parses the next line of a "maps" file, which it cuts up. False at the end. */
bool proc_next_map(char **text, struct proc_map *map);
/* An O_PATH descriptor of the file behind a mapping. */
int proc_open_map(int pid, const struct proc_map *map);

/* The live processes below `root`, parents first, as an array to free(). */
int proc_descendants(int root, struct proc_stat **list, size_t *count);
/* A thread of the process that has not exited, for when its first one has. */
int proc_live_thread(int pid);

/* The value of `name` among `size` bytes of NUL-terminated "NAME=value" strings, or NULL. */
const char *proc_variable(const char *variables, size_t size, const char *name);
