/*
 * The kernel route: processes and snapshots, from BPF. It collects the modules that are not linked
 * with profkeep's runtime.
 *
 * Adding up each process's counters at its end would count too much. A forked child starts with its
 * parent's counts, and a stock runtime adds its earlier file into the counters. It would also count
 * too little, since counters can be reset. So BPF takes a snapshot at each such moment, and a
 * record goes through these steps:
 *
 *   ring.h         keeps the ring buffer empty, and reads its backlog
 *   known_files.h  tells BPF where each new file has its counters
 *   assembly.h     joins the records of one snapshot into a capture of each module;
 *                  series.h does that for the short records of a plain dump
 *   spaces.h       decides what the moment means, with forks.h, merges.h and resets.h
 *   baselines.h    subtracts what is counted elsewhere, and hands the sample to the collection
 *
 * stacks.h adds the calls that are open at each end and each start, in linked modules too.
 */
#pragma once

#include "source/kernel/assembly.h"
#include "source/kernel/ring.h"
#include "source/kernel/salvage.h"

struct kernel {
	struct collection *collection;
	const char *variables[MAX_WATCHED_VARIABLES + 1]; /* as in the tracer's options */
	struct tracer tracer;
	struct ring *ring; /* NULL while BPF is not in use */
	struct known_files known_files;
	struct spaces spaces;
	struct stacks stacks;
	struct assembly assembly;
	struct salvage salvage;
};

/* Loads and attaches the BPF programs. After a failure `ring` stays NULL. */
int kernel_init(struct kernel *kernel, struct collection *collection,
		const struct tracer_options *options, struct error *error);
void kernel_deinit(struct kernel *kernel);

/* Handles every record so far. Returns whether there were any. */
bool kernel_drain(struct kernel *kernel);
/* Commits what BPF has added up so far; see sums.h. Call before each view. */
void kernel_commit_sums(struct kernel *kernel);
/* Frees what is kept of old files without counters. No caller may hold a binary. */
void kernel_forget_old_files(struct kernel *kernel);
/* Whether BPF has failed to tell of something, so that the tree may have unknown members. */
bool kernel_has_dropped(const struct kernel *kernel);
void kernel_report_drops(const struct kernel *kernel, struct findings *findings);
