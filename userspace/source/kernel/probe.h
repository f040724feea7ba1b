/* Testing each BPF hook on a real child process, for `profkeep doctor`. */
#pragma once

#include "source/kernel/tracer.h"

/* The child is this very program, run with these as its first arguments. */
#define PROBE_ARGUMENTS "doctor", "--probe"

struct probe {
	struct tracer tracer; /* only its flags are of use; its programs are unloaded */
	bool saw_fork, saw_exec, saw_exit;
	bool copied[MOMENT_COUNT]; /* for each moment, whether a snapshot held the marker */
	bool has_marker;	   /* the snapshot being read holds the child's marker */
	uint64_t marker_chunk;	   /* the address of the chunk that last held it */
};

int probe_run(struct probe *probe, struct error *error);
/* The child's side. `step` is its next argument, or NULL. Returns the exit status. */
int probe_child(const char *step);
