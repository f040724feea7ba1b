/*
 * Collecting the sums that BPF makes when the agent is far behind; see bpf/sums.h.
 *
 * A summed chunk holds all that was in each process's memory, and so their baselines too. Each
 * process is therefore committed without its summed chunks, and its baseline there is added up
 * here. At the end of a round, BPF's sum less that total is committed, in no process's name.
 */
#pragma once

#include "source/kernel/capture.h"
#include "source/kernel/tables.h"

struct sums {
	struct collection *collection;
	struct sum *list;
	/* How many snapshots have arrived of the even and the odd round. Two at most are open. */
	uint32_t arrived[2];
};

void sums_deinit(struct sums *sums);

/* Call for each snapshot that has arrived whole, whatever became of it. */
void sums_count(struct sums *sums, const struct snapshot_record *record);
/*
 * Takes over the summed chunks of a module's last capture, and clears its `has_sums`. `baseline` is
 * what its memory held that the process had not counted itself. 0 or -ENOMEM.
 */
int sums_add(struct sums *sums, const struct capture_set *set, struct capture *capture,
	     const struct packed *baseline);

/* Whether all the snapshots that have joined a round have arrived. */
bool sums_are_ready(const struct sums *sums, uint32_t round, uint32_t joined);
/* Commits the sums of a round that has ended, and forgets them. Failures go into the findings. */
void sums_commit(struct sums *sums, const struct tables *tables, uint32_t round);
