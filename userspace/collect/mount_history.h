/*
 * The mounts that a process's last few programs started with. The current mounts are not enough: a
 * region can reach the agent after its process has gone on to another program, with other mounts.
 */
#pragma once

#include <stddef.h>

#include "base/mounts.h"

#define MOUNT_HISTORY_LENGTH 4

/* All zeros for a process that has always had the agent's own mounts. */
struct mount_history {
	struct mount_period {
		struct mounts *mounts; /* held; NULL for the agent's own */
		uint64_t since_ns;
	} periods[MOUNT_HISTORY_LENGTH]; /* the latest first */
	/* Without BPF: a region of this process or of an ancestor has shown its mounts. */
	bool is_from_region;
};

void mount_history_deinit(struct mount_history *history);
/* Records and holds the process's `mounts` from `since_ns` on. 0 means from its start. */
void mount_history_add(struct mount_history *history, struct mounts *mounts, uint64_t since_ns);
/* The mounts at `time_ns`, not held. &mounts_unknown for a time that has been forgotten. */
struct mounts *mount_history_at(const struct mount_history *history, uint64_t time_ns);
