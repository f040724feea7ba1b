/*
 * Follows the processes that are being recorded, to get from each what is gone once it has ended.
 * Start here for this folder.
 *
 * It learns of forks, execs, mappings and exits from perf events of its own (tree_events.h), and of
 * what was there before from /proc. For each process it
 *
 *   - has the gdb probe attached, if it has the privilege               (probe/watcher.h)
 *   - has the store hold its jitdumps and its perf map                  (process_sources.h)
 *   - has the store hold the programs that are not at their paths       (store/programs.h)
 *   - if it was running already, notes its threads and mappings         (roster.h)
 *   - if it is a JVM that profkeep did not start, loads an agent       (jvm/jvm_attach.h)
 *
 * No event tells of a perf map, or of a process that joins or leaves a cgroup. So the tracker also
 * looks at those every 20 ms, or more rarely if that would take over a twentieth of a processor.
 */
#pragma once

#include "jit/jvm/jvm_attach.h"
#include "jit/store/store.h"
#include "jit/target/roster.h"
#include "jit/target/target.h"

struct tracker;

/*
 * The arguments must outlive the tracker. It follows nothing yet. Without the gdb probe it works
 * all the same, and `why_no_probe` is set.
 */
int tracker_create(struct store *store, struct roster *roster, struct tracker **out,
		   struct error *why_no_probe, struct error *error);
/* Call this once perf has stopped. It removes the probes, and prints what was missed. */
void tracker_destroy(struct tracker *tracker);

/* Follows `pid` from its next exec on, with all that it starts. */
int tracker_follow_command(struct tracker *tracker, int pid, struct error *error);
/* Takes on what is running. Call it before perf starts, and tracker_begin() after. */
int tracker_follow_target(struct tracker *tracker, const struct target *target,
			  struct attached_jvms *jvms, struct error *error);
void tracker_begin(struct tracker *tracker);

/* Readable when tracker_work() has something to do. */
int tracker_fd(const struct tracker *tracker);
void tracker_work(struct tracker *tracker);

/* These add the live processes, or their threads. 0 or -ENOMEM. */
int tracker_list_processes(const struct tracker *tracker, struct pid_list *list);
int tracker_list_threads(const struct tracker *tracker, struct key_set *tids);
size_t tracker_process_count(const struct tracker *tracker);
/* How many threads have ended so far. */
uint64_t tracker_exit_count(const struct tracker *tracker);
/* When the last process ended or left. 0 if there is one, or if there never was. */
uint64_t tracker_empty_since_ns(const struct tracker *tracker);
/* Whether the cgroup has been removed. */
bool tracker_is_target_gone(const struct tracker *tracker);
