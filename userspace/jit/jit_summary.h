/*
 * What `profkeep perf` says at its end: how many samples of generated code have names, lines and
 * stacks, and what would raise each share.
 */
#pragma once

#include "base/key_set.h"
#include "jit/files/perf_sample.h"
#include "jit/jvm/jvm_attach.h"
#include "jit/naming/tally.h"
#include "jit/runtimes/settings.h"
#include "jit/store/store.h"

struct runtime_tally {
	struct sample_counts counts;
	bool has_cut_dump; /* a process's jitdump ends too early */
	bool has_cut_map;
	bool lacks_frame_pointers; /* a process is known to, and has no unwind tables either */
};

/* Set the first fields, and zero the rest. */
struct jit_summary {
	const struct runtime_settings *settings;
	const struct store *store;
	const struct attached_jvms *jvms;
	const char *why_no_probe; /* "" if gdb's lists could be read */
	int exit_status;	  /* the command's */

	enum stack_method stack_method;
	struct sample_counts total;
	struct runtime_tally by_runtime[RUNTIME_COUNT];
	bool has_cut_pids;
	struct key_set cut_pids;
};

void jit_summary_deinit(struct jit_summary *summary);

/* Call this once the store's sources have been read. 0 or -ENOMEM. */
int jit_summary_add(struct jit_summary *summary, const struct process_tally *process);
/* The last line says how to open the recording `output`. */
void jit_summary_print(const struct jit_summary *summary, const char *output);
