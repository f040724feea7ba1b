/* What tracker.c, which follows events, shares with tracker_target.c, which finds what is running.
 */
#pragma once

#include "jit/target/tracked_process.h"
#include "jit/target/tracker.h"

struct tracker {
	struct store *store;
	struct roster *roster;
	struct watcher *watcher; /* NULL without privilege */
	struct tree_events events;
	struct tracked_process *processes; /* the live ones, by pid */
	int epoll_fd;			   /* waits for the events, the watcher and the timer */
	int timer_fd;
	bool is_timer_set;
	bool needs_looks;
	uint64_t last_look_ns; /* the processor time that it took */
	uint64_t exit_count;
	uint64_t emptied_ns;

	/* The rest is for what was running already. */
	const struct target *target;
	bool has_begun;	    /* perf is sampling */
	uint64_t listed_ns; /* when the target's processes were last listed */
	bool is_target_gone;
	struct attached_jvms *jvms;
};

/* tracker.c */
int tracker_wake_for_events(struct tracker *tracker);
/* Handles the events so far. */
void tracker_drain(struct tracker *tracker);
struct tracked_process *tracker_find(const struct tracker *tracker, int pid);
bool tracker_is_own(const struct tracker *tracker, int pid);
/* Adds a process whose start was not seen. NULL if it has ended. */
struct tracked_process *tracker_adopt(struct tracker *tracker, int pid);
void tracker_remove(struct tracker *tracker, struct tracked_process *process, bool has_ended);

/* tracker_target.c */
/* Takes on the processes that have joined, and lets go of those that have left. */
void tracker_compare_with_cgroup(struct tracker *tracker);
void tracker_attach_jvms(struct tracker *tracker);
