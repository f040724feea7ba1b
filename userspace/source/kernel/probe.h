/* Proving each BPF hook on a real child. */
#pragma once

#include "source/kernel/tracer.h"

/* The child is this very program, run with these as its first arguments. */
#define PROBE_ARGUMENTS "doctor", "--probe"

struct probe {
	struct tracer tracer; /* for what it found out; its programs are gone */
	bool saw_fork, saw_exec, saw_exit;
	bool copied[MOMENT_COUNT];
	bool has_marker; /* the snapshot being read */
};

int probe_run(struct probe *probe, struct error *error);
/* The child's side. `step` is its next argument, or NULL. Returns the exit status. */
int probe_child(const char *step);
