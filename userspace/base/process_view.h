/* How a process sees itself, which differs from what profkeep sees if it is in other namespaces. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_view {
	uint32_t own_pid; /* what getpid() gives it */
	bool has_other_pids;
	uid_t real_uid;
	uid_t effective_uid;
	gid_t effective_gid;
	uid_t file_uid;		 /* the owner of the files that it creates */
	uid_t root_uid;		 /* who is root in its user namespace */
	int64_t clock_offset_ns; /* how far its CLOCK_MONOTONIC is ahead of perf's */
	uint64_t start_boot_ns;
};

/* 0, or a negative errno with `view` untouched. */
int process_view_read(int pid, struct process_view *view);
/* Whether `owner` is the process's user, or root. */
bool process_view_trusts(const struct process_view *view, uid_t owner);

/* Whether the live thread `tid` is in another mount namespace than profkeep. */
bool process_has_other_mounts(int tid);
/* These give an O_PATH descriptor of a directory, or a negative errno. */
int process_open_root(int pid);
/* `path` is absolute, as the process sees it. No link leads out of the process's root. */
int process_open_directory(int root_fd, const char *path);
int process_open_tmp(int pid);

/* An O_PATH descriptor of a file of this base name that the process has open, even if deleted. */
int process_find_open_file(int pid, const char *name);
