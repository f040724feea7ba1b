/* Loading and attaching the agent's BPF programs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "bpf/records.h"
#include "source/kernel/backlog.h"

struct tracer_options {
	bool copy_counters; /* if the kernel has the hooks for it */
	bool adopts;	    /* load the hook that takes in running processes */
	/*
	 * To follow whatever enters a cgroup: a descriptor of the directory where the cgroups are
	 * mounted, or -1 to follow none; and the cgroup's path below that directory.
	 */
	int cgroup_fd;
	const char *cgroup_path;
	uint32_t ring_bytes;			      /* 0 for the default */
	const char *variables[MAX_WATCHED_VARIABLES]; /* to report at exec; NULL after the last */
};

struct tracer {
	struct hooks *hooks;
	bool copies_counters;
	bool uses_fentry;
	bool uses_perf;
	struct error why_not_copying; /* meaningful only when `copies_counters` is false */
	int why_not_copying_code;
	struct error why_preemptible; /* empty unless hooks can be preempted; see hook_plan.h */
	int ring_fd;
	struct backlog backlog;
	struct tables tables;
	uint64_t started_file_time_ns; /* by the clock that files' times come from */
	uint64_t early_misses;
};

/*
 * Loads and attaches the programs, and finds the hooks by trying them. If the hooks for copying
 * counters fail, it falls back to following processes only. -EPERM without the privilege, and
 * -ENOEXEC when the verifier rejects programs that this kernel should take.
 */
int tracer_init(struct tracer *tracer, const struct tracer_options *options, struct error *error);
void tracer_deinit(struct tracer *tracer);

/* Makes a process that has one thread, and is waiting to exec, the root of the tree. */
int tracer_follow(struct tracer *tracer, int pid, uint64_t key, struct error *error);
/* Takes in the processes in the map `seeds`, and lists the files of idle newcomers. */
int tracer_adopt_seeds(struct tracer *tracer);

/* Ends the present round of sums (see bpf/sums.h). Returns how many snapshots have joined it. */
uint32_t tracer_end_round(struct tracer *tracer, uint32_t *round);
/* Whether any snapshot has joined the present round. */
bool tracer_has_sums(const struct tracer *tracer);

struct drops tracer_drops(const struct tracer *tracer);
/* How often the kernel skipped a hook, because of another thread that was preempted. */
uint64_t tracer_misses(const struct tracer *tracer);
