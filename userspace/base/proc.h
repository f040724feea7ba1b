/* Looking at other processes through /proc. Functions return 0 or a negative errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* What /proc gives for a process's addresses when the reader has no right to see them. */
#define PROC_HIDDEN_ADDRESS 1
/* The kernel adds this to the path of a file that has no name any more. */
#define PROC_DELETED_SUFFIX " (deleted)"

struct proc_stat {
	int pid;
	int parent_pid;
	char name[64];
	bool is_zombie;
	bool is_exiting;
	bool is_kernel_thread;
	bool is_plain_fork; /* it has not run a program of its own */
	int thread_count;
	int exit_status;	/* of a zombie */
	uint64_t start_ns;	/* on the monotonic clock, to a tick */
	uint64_t start_boot_ns; /* the same on CLOCK_BOOTTIME */
	uint64_t start_stack;	/* the address at which an exec put the stack */
	uint64_t start_code;	/* 0 for a kernel thread or a zombie; or PROC_HIDDEN_ADDRESS */
};

struct proc_map {
	uint64_t start, end, offset, inode;
	uint64_t device; /* 0 when not known. On btrfs and overlayfs, stat() can give another. */
	bool is_writable, is_executable, is_shared;
	const char *path;
};

/* A process's mappings, by rising address. */
struct proc_maps {
	struct proc_map *items;
	size_t count;
	size_t capacity;
	struct buffer text; /* holds the paths */
};

/* Opens /proc/PID/NAME, with the reserve that privileges.h describes. Returns the descriptor. */
int proc_open(int pid, const char *name, int flags);
/* Appends at most `limit` bytes of that file to `out`, and a NUL after them. */
int proc_read(int pid, const char *name, size_t limit, struct buffer *out);
int proc_stat(int pid, struct proc_stat *stat);

/* What follows "NAME:" in the text of a "status" file, or NULL. */
const char *proc_status_field(const char *status, const char *name);
/* Whether the real, effective, saved and file system user ids in that text are all `uid`. */
bool proc_status_is_of_user(const char *status, uint32_t uid);

/*
 * Parses the next line of a "maps" file, and advances *text. The text is changed in place, and
 * `map->path` points into it. Returns false at the end.
 */
bool proc_next_map(char **text, struct proc_map *map);
/* Cuts off what the kernel adds to the path of a deleted file. Returns whether that was there. */
bool proc_path_trim_deleted(char *path);
/* An O_PATH descriptor of the file behind a mapping. */
int proc_open_map(int pid, const struct proc_map *map);
/*
 * Like proc_open_map(), but first tries ways that need no capability, such as the file's path. The
 * file is checked against the mapping's device and inode. -ENODEV when it is not a regular file.
 */
int proc_open_mapped_file(int pid, const struct proc_map *map);
/* Whether a mapping has the few instructions that call the runtime's fork handlers. */
bool proc_map_is_gate(const struct proc_map *map);
/* Whether a mapping has a file's code, as a loader maps it. */
bool proc_map_is_code(const struct proc_map *map);

int proc_maps_read(int pid, struct proc_maps *maps);
/* For a list from elsewhere: parses `maps->text`, which must end in NUL. */
int proc_maps_parse(struct proc_maps *maps);
void proc_maps_deinit(struct proc_maps *maps);
/* The mapping that holds this address, or NULL. */
const struct proc_map *proc_maps_find(const struct proc_maps *maps, uint64_t address);

/* The live processes below `root`, parents first, as an array to free(). */
int proc_descendants(int root, struct proc_stat **list, size_t *count);
/* The id of a thread that has not exited, in case the first thread has; or else `pid`. */
int proc_live_thread(int pid);

/* The value of `name` among `size` bytes of NUL-terminated "NAME=value" strings, or NULL. */
const char *proc_variable(const char *variables, size_t size, const char *name);
