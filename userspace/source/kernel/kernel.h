/* The kernel route: processes and snapshots, from BPF. */
#pragma once

#include "source/kernel/assembly.h"
#include "source/kernel/ring.h"

struct kernel {
	struct collection *collection;
	const char *variables[MAX_WATCHED_VARIABLES + 1]; /* as in the tracer's options */
	struct tracer tracer;
	struct ring *ring; /* NULL while BPF is not in use */
	struct known_files known_files;
	struct spaces spaces;
	struct assembly assembly;
};

int kernel_init(struct kernel *kernel, struct collection *collection,
		const struct tracer_options *options, struct error *error);
void kernel_deinit(struct kernel *kernel);

/* Handles every record so far. Returns whether there were any. */
bool kernel_drain(struct kernel *kernel);
/* Whether BPF has failed to tell of something, so that the tree may have unknown members. */
bool kernel_has_dropped(const struct kernel *kernel);
void kernel_report_drops(const struct kernel *kernel, struct findings *findings);
