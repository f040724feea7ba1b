/*
 * The region route. A region is a memfd that the runtime has mapped over a module's counters, and
 * has sent to the agent. The agent holds each region until nothing can count into it. Then it
 * commits the region, which adds the counts to the module's total.
 *
 * Waiting for the process to exit would be wrong. A region can outlive its process, in a raw clone.
 * It can also end earlier, at an exec, a dlclose or a reset. So the agent locks the runtime's own
 * open file, and then closes its descriptor of that file. The kernel releases the lock when the
 * last mapping goes, and that is the proof that the region has ended. An exec or an exit only tells
 * the agent when to test the lock.
 */
#pragma once

#include "collect/collection.h"
#include "source/region/contents.h"
#include "source/region/held_files.h"
#include "source/region/message.h"
#include "source/region/origins.h"
#include "source/region/spares.h"
#include "source/stack/unwinder.h"

/* The regions that the agent holds, and the means to read them. */
struct regions {
	struct collection *collection;
	/* The kernel route collects a module that sends no region, and takes all stacks. */
	bool has_fallback;
	struct held_files memfds;
	struct spares spares;
	struct origins origins;
	struct held_region *list;
	struct contents contents;
	struct unwinder unwinder; /* for the stacks in regions */
};

/* A message from a process of the tree. The caller closes its descriptors. */
struct arrival {
	const struct message *message;
	const int *fds;
	size_t fd_count;
	int pid;
	uid_t uid;
	struct process *process; /* may be NULL */
	/*
	 * In nested runs, the inner agent that passed the message on; or NULL. That agent has
	 * locked the region, and writes its counts to any files outside the output directory.
	 */
	const void *forwarder;
};

void regions_deinit(struct regions *regions);

/*
 * Checks that the arrival's memfd is sealed, and locks the runtime's open file unless a forwarder
 * has done so. Returns a new, unlocked descriptor of the memfd, or a negative errno.
 */
int regions_open_memfd(const struct arrival *arrival);
/* Acts on a message. Returns false if it brought a region that could not be taken. */
bool regions_receive(struct regions *regions, const struct arrival *arrival);
/* The forwarder has gone. With `take_over`, this agent writes the outside files in its place. */
void regions_forget_forwarder(struct regions *regions, const void *forwarder, bool take_over);

/* These three ask whether a matching region is held now. A committed region no longer is. */
bool regions_has_memfd(const struct regions *regions, uint64_t inode);
bool regions_has_module(const struct regions *regions, int pid, uint64_t file_inode, uint32_t kind);
bool regions_has_kind(const struct regions *regions, uint32_t kind);

/*
 * Commits the regions that have ended. It tests only the regions that are due, or all if
 * `thorough`. Returns the time at which to call it again. When that takes long, it calls `between`
 * now and then. That callback may receive more regions, but must not commit any.
 */
uint64_t regions_sweep(struct regions *regions, uint64_t now_ns, bool thorough,
		       void (*between)(void *context), void *context);
