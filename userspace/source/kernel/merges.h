/*
 * Following a stock runtime that adds its file into the counters before it writes.
 *
 * BPF copies the counters whenever that may be about to happen (see bpf/stock.h). The copy is held
 * here until the file's bytes have shown whether it did. If so, the copy is the process's sample,
 * and the counters afterwards are its new baseline. If not, the copy is dropped.
 *
 * For libgcov, whose files the agent adds to, the outcome also says who must put the counts into
 * the file:
 *
 *   never opened, read or written    the agent
 *   written whole, and closed        nobody
 *   written in part                  cannot be known: a loss
 *
 * What other threads count in the meantime is mixed with the file's counts. That is a loss, unless
 * the counters gained nothing, or exactly what the file was last seen to get.
 */
#pragma once

#include "source/kernel/baselines.h"

/* What outlasts the processes. */
struct merges {
	struct collection *collection;
	struct written_part *written; /* one for each object that libgcov has written */
};

/* The copies that one address space is holding. An empty set stands for none. */
struct open_merges {
	struct capture_set dump, merge;
};

void merges_deinit(struct merges *merges);
void open_merges_deinit(struct open_merges *open);

/*
 * Acts on whatever `set` begins, ends or cuts short, and takes over its content if it begins one.
 * 0 or -ENOMEM.
 */
int merges_follow(struct merges *merges, struct open_merges *open, struct instance **instances,
		  struct capture_set *set);

/*
 * For a view of a live process: the held copy to use in place of `capture`, which may have a file's
 * counts in it; or NULL. Sets *part to the part that this concerns, or to WHOLE_MODULE.
 */
const struct capture *merges_substitute(const struct open_merges *open,
					const struct capture_set *set,
					const struct capture *capture, int *part);
