/* The threads of a live address space, as BPF finds them at one time; see bpf/threads.h. */
#pragma once

#include <stdbool.h>

#include "source/kernel/tables.h"

/* Start it zeroed. */
struct live_threads {
	struct thread_state *items; /* by rising id */
	size_t count, capacity;
	/* The address space has users that are not listed, such as a vfork() child. */
	bool has_others;
};

void live_threads_deinit(struct live_threads *threads);

/* Replaces the list. One that has gone has no threads. 0 or a negative errno. */
int live_threads_list(const struct tables *tables, uint64_t space, struct live_threads *threads);

bool live_threads_are_still(const struct live_threads *threads);
/* Whether a thread from an earlier list has run since, or may have. */
bool live_threads_has_run(const struct live_threads *later, const struct thread_state *thread);
