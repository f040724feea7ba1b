/*
 * The mounts that a process's latest programs started with. A region can reach the agent after the
 * news that its process has gone on to another program, in other mounts.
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
/* Holds `mounts`. With `since_ns` 0, they are all that the process has ever had. */
void mount_history_add(struct mount_history *history, struct mounts *mounts, uint64_t since_ns);
/* &mounts_unknown for a time that has been forgotten. */
struct mounts *mount_history_at(const struct mount_history *history, uint64_t time_ns);
