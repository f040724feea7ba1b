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
#include "source/region/vault.h"

struct regions {
	struct collection *collection;
	bool has_fallback; /* the kernel route takes a module that does not share */
	struct vault vault;
	struct pool pool;
	struct region *list;
	struct contents contents;
};

void regions_deinit(struct regions *regions);

/* Acts on a message from a member of the tree. `process` may be NULL. The descriptors stay open. */
void regions_receive(struct regions *regions, const struct message *message, const int *fds,
		     size_t fd_count, struct process *process, uid_t uid);
/* Commits those that have ended, looking at all when `thorough`. Returns when to call again. */
uint64_t regions_sweep(struct regions *regions, uint64_t now_ns, bool thorough);
/* Adds the others to the collection's view. `between` may receive more. */
void regions_view(struct regions *regions, void (*between)(void *context), void *context);
