/*
 * Loading the agent's BPF object quickly. libbpf has the programs verified one after another, and
 * the command waits for all of them. So one copy of the object creates the maps. Two more copies,
 * called lanes, reuse those maps, and each loads half of the programs on a thread of its own.
 */
#pragma once

#include <stdbool.h>

#include "bpf/records.h"

/* After the records, whose types it uses. */
#include "agent.skel.h"

#define LOADER_LANES 2

struct loader {
	struct agent_bpf *base; /* the maps and globals */
	struct agent_bpf *lanes[LOADER_LANES];
	int types_fd; /* the BTF from kernel_types.h; -1 to use all of the kernel's */
};

/*
 * Opens the copies, of whichever bpf/agent*.bpf.c fits the two flags. The caller then sets up
 * `base`, chooses the programs and calls loader_load(). Call loader_deinit() after a failure too.
 */
int loader_open(struct loader *loader, bool uses_perf, bool follows_cgroup);
void loader_deinit(struct loader *loader);

/*
 * Has a lane load the program of this name, and returns the program. Only programs that are chosen
 * in this way are loaded.
 */
struct bpf_program *loader_choose(struct loader *loader, const char *name, int lane);
int loader_load(struct loader *loader);
