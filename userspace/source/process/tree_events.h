/*
 * The forks, execs, exits and code mappings of a process tree, as they happen, without BPF.
 *
 * A perf event that counts nothing is put on the first process. Every descendant of that process
 * inherits the event, and no other process has it. An ordinary user may do this to their own
 * processes unless kernel.perf_event_paranoid is above 2, or a container forbids it.
 *
 * The kernel gives an inherited event one ring for each CPU, so the rings are merged by time.
 */
#pragma once

#include <limits.h>

#include "base/proc.h"

enum tree_event_kind {
	TREE_FORK,
	TREE_EXEC,
	TREE_MAP,	/* a mapping of a file's code, such as a loader makes */
	TREE_OTHER_MAP, /* any other executable mapping, such as a JIT's memory */
	TREE_THREAD_START,
	/*
	 * A process ends with its last thread, which need not be the main thread. The kernel also
	 * sends this when it removes the perf event from a process that execs a set-user-ID file.
	 */
	TREE_THREAD_EXIT,
};

/* Its strings last until the next call of tree_events_next(). */
struct tree_event {
	enum tree_event_kind kind;
	uint64_t time_ns;
	int pid;
	int tid;
	int parent_pid;	  /* TREE_FORK */
	const char *name; /* TREE_EXEC: the process's new name */
	/* For both kinds of mapping. On overlayfs, many kernels give the device of the layer
	 * beneath. */
	struct proc_map map;
	uint64_t generation; /* TREE_MAP: of the file's inode; 0 if it has none */
};

/* Room for the longest record, which is a mapping's with its path. */
#define TREE_EVENTS_MAX_RECORD_BYTES (PATH_MAX + 128)

struct tree_events {
	struct perf_ring *rings;
	size_t ring_count;
	int *thread_fds; /* the events of tree_events_add_thread(), which write to the rings */
	size_t thread_fd_count;
	size_t thread_fd_capacity;
	int epoll_fd;	     /* readable when there are events; -1 when closed */
	uint64_t lost_count; /* of records that found a ring full, or may have */
	uint8_t record[TREE_EVENTS_MAX_RECORD_BYTES];
};

/* Follows `pid` from its next exec on. 0 or a negative errno; a failure leaves `events` closed. */
int tree_events_open(struct tree_events *events, int pid);
/* The same for whatever is in a cgroup, or below it, from now on. This needs CAP_PERFMON. */
int tree_events_open_cgroup(struct tree_events *events, int cgroup_fd);
/* The same for nothing, until threads are added. */
int tree_events_open_empty(struct tree_events *events);
/* Follows a running thread, and all that it starts from now on. 0 or a negative errno. */
int tree_events_add_thread(struct tree_events *events, int tid);
void tree_events_close(struct tree_events *events);

/* Takes note of the events so far. Returns whether there are any. */
bool tree_events_begin(struct tree_events *events);
/* Gives the earliest of the noted events that has not been given yet. False after the last. */
bool tree_events_next(struct tree_events *events, struct tree_event *event);
