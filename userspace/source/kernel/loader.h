/*
 * Loading the agent's BPF object quickly. libbpf has the programs verified one after another,
 * and the command waits for all of them. So one copy of the object creates the maps, and two more,
 * which share those, each load half of the programs on a thread of their own.
 */
#pragma once

#include <stdbool.h>

#include "agent.skel.h"
#include "bpf/records.h"

#define LOADER_LANES 2

struct loader {
	struct agent_bpf *base; /* the maps and globals */
	struct agent_bpf *lanes[LOADER_LANES];
	int types_fd;
};

/* Then set up `base`, and choose the programs. Deinit it after a failure too. */
int loader_open(struct loader *loader);
void loader_deinit(struct loader *loader);

/* Has one of the lanes load the program of this name, and returns it. No program loads otherwise.
 */
struct bpf_program *loader_choose(struct loader *loader, const char *name, int lane);
int loader_load(struct loader *loader);
