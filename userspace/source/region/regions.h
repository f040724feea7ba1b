/*
 * The region route: holding each region until nothing can count into it, and then committing it.
 *
 * A region can outlive its process, in a raw clone, or end before it, at an exec, a dlclose or a
 * reset. So processes only say when to look. The proof is a lock on the runtime's own open file,
 * which the kernel releases when the last mapping of it goes.
 */
#pragma once

#include "collect/collection.h"
#include "source/region/contents.h"
#include "source/region/message.h"
#include "source/region/origins.h"
#include "source/region/vault.h"

struct regions {
	struct collection *collection;
	bool has_fallback; /* the kernel route takes a module that does not share */
	struct vault vault;
	struct pool pool;
	struct origins origins;
	struct region *list;
	struct contents contents;
};

/* A message from a member of the tree. Its descriptors stay open. */
struct arrival {
	const struct message *message;
	const int *fds;
	size_t fd_count;
	int pid;
	uid_t uid;
	struct process *process; /* may be NULL */
	/* The inner agent that passed it on, has locked it and delivers it; or NULL. */
	const void *forwarder;
};

void regions_deinit(struct regions *regions);

/* Locks the runtime's open file unless a forwarder has, and returns a new one without the lock. */
int regions_open_memfd(const struct arrival *arrival);
/* Acts on a message. Returns false if it brought a region that could not be taken. */
bool regions_receive(struct regions *regions, const struct arrival *arrival);
/*
 * The forwarder has gone. With `take_over`, this agent delivers the regions that it still holds.
 */
void regions_forget_forwarder(struct regions *regions, const void *forwarder, bool take_over);

bool regions_has_memfd(const struct regions *regions, uint64_t inode);
bool regions_has_module(const struct regions *regions, int pid, uint64_t file_inode, uint32_t kind);
bool regions_has_kind(const struct regions *regions, uint32_t kind);

/* Commits those that have ended, looking at all when `thorough`. Returns when to call again. */
uint64_t regions_sweep(struct regions *regions, uint64_t now_ns, bool thorough);
/* Adds the others to the collection's view. `between` may receive more. */
void regions_view(struct regions *regions, void (*between)(void *context), void *context);
