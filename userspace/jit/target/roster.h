/*
 * Tells a recording which running processes it is of, and what they had mapped.
 *
 * The kernel reports a mapping only as it is made. perf can read the earlier ones from /proc, but
 * it fails if a thread ends meanwhile, it misses a process that joins a cgroup later, and for a
 * cgroup it reads every process on the machine. So perf is told not to, and the roster takes these
 * snapshots. For a cgroup, perf also records the forks, names and mappings of all other processes;
 * the roster takes those out again.
 */
#pragma once

#include "base/error.h"
#include "base/key_set.h"
#include "base/proc.h"
#include "source/process/thread_list.h"

/* Start it zeroed. */
struct roster {
	struct member *members;
	struct snapshot *snapshots;
	struct key_set own_pids; /* profkeep's processes, where the target includes them */
	bool has_strangers;	 /* perf records others' mappings too */
	bool failed;		 /* out of memory; roster_apply() reports it */
};

void roster_deinit(struct roster *roster);

void roster_join(struct roster *roster, int pid);
void roster_leave(struct roster *roster, int pid, uint64_t time_ns);
/* Takes over `maps`. `time_ns` is from when the snapshot counts; 0 for the start. */
void roster_add_snapshot(struct roster *roster, int pid, const struct thread_list *threads,
			 struct proc_maps *maps, uint64_t time_ns);

/* Writes the recording `input` to the new file `output`, with these changes. */
int roster_apply(struct roster *roster, const char *input, const char *output, struct error *error);
