/*
 * The census: checking that every instrumented module in the tree has reached the agent, in a run
 * where BPF does not copy counters.
 *
 * A module that is not linked with the runtime never reaches the agent, and is a loss as soon as it
 * is seen. A linked module sends a message from its constructor, unless a sandbox or a namespace is
 * in the way. So the agent expects a message each time that a process loads a linked module. A
 * message that is still expected when the output is written is a loss.
 *
 * The loads come from a perf event (loads.h). Where perf events are not allowed, or the event has
 * missed something, the agent looks at /proc now and then, and notes that short-lived programs were
 * not checked.
 */
#pragma once

#include "source/process/loads.h"
#include "source/region/regions.h"

struct census {
	struct collection *collection; /* NULL when there is no census */
	const struct regions *regions;
	int reaper_pid; /* the ancestor of the whole tree */
	struct loads loads;
	bool has_gaps; /* the perf event is missing, or has missed something */
	struct expected_message *expected;
	size_t looked_at; /* how many processes census_look() has looked at so far */
};

/*
 * Starts the census on the command, whose process `pid` has yet to exec. If the perf event cannot
 * be opened, this adds a note and sets `has_gaps`.
 */
void census_init(struct census *census, const struct regions *regions, int pid, int reaper_pid);
void census_deinit(struct census *census);

/* Handles the loads that the perf event has reported so far. Returns whether it had any records. */
bool census_drain(struct census *census);
/* Checks what the running processes have loaded, from /proc. Does nothing without `has_gaps`. */
void census_look(struct census *census);
/* Reports a program that is about to be run, if it is unlinked. Does nothing without `has_gaps`. */
void census_check_program(struct census *census, const char *path);
/*
 * Ticks off an expected message: a region, or a refusal to share one. `pid` is 0 for a sender in
 * another pid namespace.
 */
void census_receive(struct census *census, int pid, const struct protocol_message *message,
		    const int *fds, size_t fd_count);

/* Adds a finding for each message that is still expected. */
void census_report(const struct census *census, struct findings *findings);
