/* One process under the watcher (watcher.h): its threads, its probes, and its jitdump. */
#pragma once

#include <linux/types.h>

#include "bpf/jit_records.h"
#include "jit/probe/object_dump.h"
#include "jit/probe/uprobe.h"
#include "source/process/thread_list.h"

/* What all the processes share. */
struct jit_context {
	struct uprobe uprobe;
	struct store *store;
	/* Failures cost names but do not stop the recording. They are printed at its end. */
	uint64_t failure_count;
	struct error first_failure;
};

struct jit_process {
	pid_t pid;
	struct jit_context *context;
	struct thread_list threads;
	struct hook_probe *probes;
	/* The calls of a hook whose records are still arriving, at most one for each thread. */
	struct hook_call *calls;
	struct object_dump dump;
	UT_hash_handle hh;
};

/* Counts a failure. For the first failure, it also keeps the message "cannot WHAT process PID". */
void jit_context_fail(struct jit_context *context, int code, const char *what, pid_t pid);

/* A process with its main thread alone, as after a fork or an exec. NULL when out of memory. */
struct jit_process *jit_process_create(struct jit_context *context, pid_t pid);
/* Detaches the probes, and finishes the jitdump. */
void jit_process_destroy(struct jit_process *process);

void jit_process_add_thread(struct jit_process *process, pid_t tid);
/* The process has ended if this leaves it no thread. */
void jit_process_remove_thread(struct jit_process *process, pid_t tid, uint64_t time_ns);

/*
 * Probes a hook that the process has mapped at `hook_address` since `time_ns`. The objects that the
 * process has registered already are given that time.
 */
void jit_process_probe(struct jit_process *process, const struct hook_file *file,
		       uint64_t hook_address, uint64_t time_ns);
/* Probes each hook that the process has inherited through its fork at `time_ns`. */
void jit_process_inherit(struct jit_process *process, const struct jit_process *parent,
			 uint64_t time_ns);

/* Takes a record from one of the process's probes. */
void jit_process_handle_record(struct jit_process *process, const struct jit_record *record);
