/*
 * The open calls of a live address space, as of the same moment as its counters.
 *
 * Stopping the process would give such a moment, but the process could notice: some system calls
 * fail with EINTR after a stop, and a debugger could not attach meanwhile. So nothing is stopped.
 * The threads are listed before and after the counters and the stacks are read. A thread that was
 * on no CPU in between has added no count, and has kept its stack. Its calls are therefore right,
 * whatever the others did. Any other thread is left out, and makes the process unverified.
 */
#pragma once

#include "source/kernel/kernel.h"
#include "source/kernel/live_threads.h"

/* Start it zeroed. */
struct live_stacks {
	struct live_threads before;
	struct open_calls calls;
	bool is_unverified;
	enum unverified_reason reason; /* if it is */
	/* A thread that was still has woken up meanwhile, so another try may do better. */
	bool was_disturbed;
};

void live_stacks_deinit(struct live_stacks *live);

/*
 * Call live_stacks_begin(), then kernel_drain(), then read the counters, and then, with no other
 * drain, call live_stacks_finish(). `memory_fd` is the process's "mem", or negative. Both return 0
 * or a negative errno.
 */
int live_stacks_begin(struct live_stacks *live, const struct kernel *kernel, uint64_t space);
int live_stacks_finish(struct live_stacks *live, struct kernel *kernel,
		       const struct capture_set *set, int memory_fd);

/* Counts the process as unverified, unless it is already. */
void live_stacks_doubt(struct live_stacks *live, enum unverified_reason reason);
