/*
 * Turning the stacks that BPF sends into open calls (see collect/open_calls.h).
 *
 * BPF sends a thread's stack as the thread leaves its address space, and a parent's as it starts a
 * child on the same stack, by fork() or vfork(). A vfork() child needs no case of its own: it too
 * finishes calls that it did not start, and the parent then finishes them a second time.
 *
 * Each stack is unwound as it arrives, and its memory is freed. The calls add up in the address
 * space, and are committed when that ends, for the same process as its counters.
 */
#pragma once

#include "source/kernel/capture.h"
#include "source/kernel/code_areas.h"
#include "source/kernel/stack_copies.h"

struct stacks {
	struct collection *collection;
	struct code_index *index;
	struct stack_copies copies;
	struct space_calls *spaces;
	struct walk walk; /* the latest, kept for its memory */
};

void stacks_deinit(struct stacks *stacks);

void stacks_handle(struct stacks *stacks, const struct stack_record *record);
/*
 * Call with an address space's last snapshot, after spaces_apply(). Commits its calls, but for
 * those in a module whose counts were lost.
 */
void stacks_end_space(struct stacks *stacks, const struct capture_set *set);
/* Clears `is_doomed` in each binary that a live address space is known to have. */
void stacks_spare_binaries(const struct stacks *stacks);

/*
 * The rest is for a view of a live address space, whose calls are those of the threads that have
 * left it, and walk_add_calls() for each thread that is still there.
 */

/* 0 or -ENOMEM. */
int stacks_add_ended(const struct stacks *stacks, uint64_t space, struct open_calls *calls);
/*
 * The `start` of the first thread of the process with this key, or NULL if that thread did not
 * begin as a child. *reason is for a walk that is not whole. Any drain may free the result.
 */
const struct walk *stacks_find_start(const struct stacks *stacks, uint64_t space, uint64_t process,
				     enum unverified_reason *reason);
/* Adds the calls to the open view. The address space's last snapshot must not have come yet. */
void stacks_view(struct stacks *stacks, const struct capture_set *set,
		 const struct open_calls *calls);
