/* Counting perf events, such as page faults or cycles, for each process of a command's tree. */
#pragma once

#include "collect/tree.h"

struct events {
	const char *names[PROCESS_MAX_EVENTS];
	size_t count;
	struct event_ring *rings; /* one for each event and CPU */
	size_t ring_count;
	int marker_fd;			       /* see set_apart(); 0 until it is open */
	uint64_t reported[PROCESS_MAX_EVENTS]; /* the total of the tasks that have exited */
	uint64_t lost;			       /* records that found a ring full */
};

/* Parses a list of names with commas. For an unknown name, the error lists the known names. */
int events_parse(struct events *events, const char *list, struct error *error);
/* Counts the events in `pid` and in all that it starts, from its next exec on. */
int events_open(struct events *events, int pid, struct error *error);
void events_deinit(struct events *events);

/*
 * Adds the counts of each thread that has exited to its process. `between` is called before a
 * ring's records are read, and must bring `tree` up to date, so that their processes are in it.
 */
void events_drain(struct events *events, struct tree *tree, void (*between)(void *context),
		  void *context);
/*
 * Gives `root` the counts that no thread has reported, since the command's first thread sends no
 * record. Call once, at the end.
 */
void events_settle(struct events *events, struct process *root);
