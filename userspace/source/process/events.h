/* perf_event counters for each process of a command's tree. */
#pragma once

#include "collect/tree.h"

struct events {
	const char *names[PROCESS_MAX_EVENTS];
	size_t count;
	struct event_ring *rings; /* one for each event and CPU */
	size_t ring_count;
	int marker_fd;			       /* 0 until it is open */
	uint64_t reported[PROCESS_MAX_EVENTS]; /* the total of the tasks that have exited */
	uint64_t lost;
};

/* Takes a list with commas. -EINVAL names the events that there are. */
int events_parse(struct events *events, const char *list, struct error *error);
/* For `pid` and all that it starts, from its next exec on. */
int events_open(struct events *events, int pid, struct error *error);
void events_deinit(struct events *events);

/*
 * Adds the counts of each thread that has exited to its process. `between` must bring `tree` up to
 * date.
 */
void events_drain(struct events *events, struct tree *tree, void (*between)(void *context),
		  void *context);
/* The first thread reports nothing, so `root` gets what is left. Call once, at the end. */
void events_settle(struct events *events, struct process *root);
