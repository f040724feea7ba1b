/*
 * Following a stock runtime that adds its file into the counters before it writes.
 *
 * BPF copies the counters whenever a dump or a merge may be about to begin (see bpf/stock.h). The
 * copy is held here until the file's bytes have shown whether the file is the stock runtime's. If
 * so, the copy gives the process's sample, and the counters afterwards are its new baseline. If
 * not, the copy is dropped.
 *
 * For libgcov, whose files the agent adds to, the outcome also says who must put the counts into
 * the file:
 *
 *   never opened, read or written    the agent
 *   written whole, and closed        nobody
 *   written in part                  cannot be known: a loss
 *
 * What other threads count in the meantime is mixed with the file's counts. That is a loss, unless
 * the counters gained nothing, or gained exactly what the previous dump wrote to the file.
 */
#pragma once

#include "source/kernel/baselines.h"

/* The state that all address spaces share, and that lasts for the whole run. */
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
 * Acts on any dump or merge that `set` begins, ends or cuts short. If `set` begins one, its content
 * is moved into `open`, and `set` is left empty. Returns 0 or -ENOMEM.
 */
int merges_follow(struct merges *merges, struct open_merges *open, struct instance **instances,
		  struct capture_set *set);

/*
 * For a view of a live process. During a dump or a merge, `capture` may have a file's counts in it.
 * This then returns the copy from before, to use in its place; and otherwise NULL. Sets *part to
 * the part that the copy stands in for, or to WHOLE_MODULE.
 */
const struct capture *merges_substitute(const struct open_merges *open,
					const struct capture_set *set,
					const struct capture *capture, int *part);
