/*
 * Finding, without BPF, the mounts that the sender of a region started with. They decide where the
 * sender's files outside the output directory belong.
 */
#pragma once

#include "collect/tree.h"
#include "runtime/counters/protocol.h"

/* Start it zeroed. */
struct sender_mounts {
	struct file_mounts *by_file; /* the mounts under which each module's file has been run */
	bool failed;		     /* memory ran out, so a file may be missing */
};

void sender_mounts_deinit(struct sender_mounts *known);

/*
 * Records the sender's mounts, at a module's first region. `module_fd` is the file that the runtime
 * has opened and sent.
 */
void sender_mounts_learn(struct sender_mounts *known, const struct tree *tree,
			 struct process *sender, const struct protocol_file *file, int module_fd,
			 uint64_t time_ns);
/* Does the same at a later region, after a fork or a reset, which only names the file. */
void sender_mounts_recall(const struct sender_mounts *known, struct process *sender,
			  const struct protocol_file *file, uint64_t time_ns);
