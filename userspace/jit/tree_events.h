/*
 * What a process and its descendants map, and when they start and end, as it happens. It comes from
 * an inherited perf event, so nothing is seen of any other process.
 */
#pragma once

#include "jit/perf_event.h"

struct tree_event {
	enum {
		TREE_MAP,
		TREE_FORK,
		TREE_END
	} kind; /* an exec ends a program too */
	uint64_t time_ns;
	pid_t pid;
	pid_t parent_pid;	     /* TREE_FORK */
	struct perf_mapping mapping; /* TREE_MAP, of a file's code */
	char *path;
};

struct tree_events {
	struct tree_ring *rings; /* one for each CPU */
	size_t ring_count;
	/* What tree_events_read() last found, in order of time. */
	struct tree_event *list;
	size_t count;
	size_t capacity;
	uint64_t lost;
};

/* Makes `epoll_fd` wake for events. Call tree_events_deinit() after a failure too. */
int tree_events_init(struct tree_events *events, pid_t root, int epoll_fd);
void tree_events_deinit(struct tree_events *events);

void tree_events_read(struct tree_events *events);
