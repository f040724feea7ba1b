/*
 * Checking that the regions which BPF sees mapped have reached this agent. A handover is one
 * region's memfd, on its way from the runtime to an agent.
 *
 * BPF does not copy a module whose counters lie in a memfd, because the runtime has sent that memfd
 * to an agent. The receiver may have been another agent, and then this run lacks the counts. So BPF
 * and the region route both report each memfd by its inode number, in either order. A memfd that
 * only BPF has reported is a loss.
 *
 * A received memfd is remembered until its region has ended and BPF's records have been read once
 * more. Nothing can map it by then, so BPF cannot report it again.
 */
#pragma once

#include "collect/catalog.h"
#include "collect/tree.h"

struct handovers {
	struct handover *by_inode;
	struct handover *missing; /* seen by BPF and not received, oldest first */
	size_t missing_count;
	struct handover *released; /* received, and no region has them any more */
	struct findings given_up;  /* losses of handovers that there was no room to track */
};

void handovers_deinit(struct handovers *handovers);

/* BPF saw this memfd mapped over the counters of `tracked`. `process` may be NULL. */
void handovers_seen(struct handovers *handovers, uint64_t inode,
		    const struct tracked_module *tracked, const struct process *process);
/* The agent holds a region in this memfd, until handovers_released(). */
void handovers_received(struct handovers *handovers, uint64_t inode);
void handovers_released(struct handovers *handovers, uint64_t inode);
/*
 * Forgets the released memfds. Call this only when BPF's records have been read since the last
 * handovers_released().
 */
void handovers_forget_released(struct handovers *handovers);

/* Adds a loss for each memfd that was seen and has not been received. */
void handovers_report(const struct handovers *handovers, struct findings *findings);
