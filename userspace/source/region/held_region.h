/* A region that the agent holds. Only the files of this folder look inside. */
#pragma once

#include "source/region/regions.h"

extern const struct cause cause_bad_region;

struct held_region {
	struct held_region *prev, *next;
	struct held_file memfd;
	struct spare *spare; /* NULL unless the memfd was lent */
	uint64_t inode;	     /* of its memfd */
	int pid;
	uid_t uid;
	const struct binary *binary; /* NULL for named counters */
	/* The inner agent that passed the region on, until that agent has gone; or NULL. */
	const void *forwarder;
	bool is_forwarded; /* an inner agent reads it too, so it must not be lent */
	/* An inner agent writes these counts to the files outside the output directory. */
	bool is_delivered_elsewhere;
	struct protocol_message message;
	struct contribution contribution;
	struct call_account account;
	struct producer producer;
	unsigned stage;	     /* stage_of() its process, when the lock was last tested */
	uint64_t look_at_ns; /* when to test the lock again */
	uint64_t wait_ns;    /* the time between tests; it doubles while nothing happens */
};

/* `tracked` is NULL for named counters. */
static inline bool tracked_has_lines(const struct tracked_module *tracked)
{
	return tracked && !tracked->module->lacks_lines;
}
