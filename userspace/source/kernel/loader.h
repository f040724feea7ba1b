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

enum lane {
	LANE_JOBS, /* for the larger shared program of bpf/dispatch.h: half of all the code */
	LANE_HOOKS,
	LANE_COUNT,
};

struct object_file {
	const void *bytes;
	size_t size;
};

struct loader {
	struct object_file file;
	struct agent_bpf *base; /* the maps and globals */
	struct agent_bpf *lanes[LANE_COUNT];
	/*
	 * The BTF from kernel_types.h, for the lanes and the base; -1 to use all of the kernel's.
	 */
	int types_fd, no_types_fd;
};

/*
 * Opens `base`, from whichever bpf/agent*.bpf.c fits the two flags. The caller sets that up, and
 * then calls the last three functions here in their order. Call loader_deinit() after a failure
 * too.
 */
int loader_open(struct loader *loader, bool uses_perf, bool follows_cgroup);
void loader_deinit(struct loader *loader);

/* Creates the maps, and opens the lanes meanwhile. */
int loader_prepare(struct loader *loader);
/*
 * Has a lane load the program of this name, and returns the program. Only programs that are chosen
 * in this way are loaded.
 */
struct bpf_program *loader_choose(struct loader *loader, const char *name, enum lane lane);
int loader_load(struct loader *loader);
