/*
 * Keeping memory at hand for the backlog and the sums.
 *
 * A hook cannot wait while the kernel reclaims the page cache, and on a busy machine or in a cgroup
 * that cache soon takes all the memory. The agent can wait. So when memory is short, and a large
 * unlinked module is about, the agent adds reserve entries to the maps `cells` and `sums`. A hook
 * that gets no new entry deletes one of those, and the kernel hands it that memory again at once.
 *
 * Once half of the reserve cells are gone, the hooks sum what they can. So a reserve for a few
 * snapshots and one sum carries a burst of any length.
 */
#pragma once

#include "source/kernel/backlog.h"

struct reserve {
	uint64_t largest_file_bytes;
	uint64_t check_at_ns;
};

/* Tells of a file that will send this many bytes with each snapshot. */
void reserve_note_file(struct reserve *reserve, uint64_t bytes);
/* Adds to the reserve if that is needed and possible. Mostly returns at once. */
void reserve_fill(struct reserve *reserve, const struct backlog *backlog);
