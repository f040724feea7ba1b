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

/* The open calls of one address space. */
struct space_calls {
	uint64_t id;
	struct open_calls ended;     /* of the threads that have left, with their starts */
	struct call_account account; /* for open_calls_view() */

	/* The remaining fields are private to stacks.c. */
	struct child_start *starts; /* of the children whose first thread has yet to leave */
	struct code_areas areas;
	UT_hash_handle hh;
};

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

/*
 * For a view of a live address space, which is `ended` plus walk_add_calls() for each live thread.
 *
 * stacks_get_space() returns NULL when out of memory. Call it only for an address space that BPF
 * still has, with no kernel_drain() since that was seen; any drain may free the result.
 * space_calls_start() gives the `start` for the first thread of the process with this key, or NULL
 * if that thread did not begin as a child.
 */
struct space_calls *stacks_get_space(struct stacks *stacks, uint64_t id);
const struct walk *space_calls_start(const struct space_calls *space, uint64_t process);
