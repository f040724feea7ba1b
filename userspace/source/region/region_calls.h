/*
 * Turning the stacks in a region into open calls (see collect/open_calls.h), when BPF takes none.
 *
 * The runtime copies the stack into the region where a child begins, at a reset, and before an exit
 * or an exec; see runtime/counters/stack.h. The program can write anything there, at any moment.
 */
#pragma once

#include "runtime/counters/protocol.h"
#include "source/stack/unwinder.h"

/* A region, and what is known of its owner. */
struct region_source {
	int fd;
	const struct protocol_header *header;
	const struct protocol_message *message;
	const struct binary *binary;
	int pid;
};

/* Start it zeroed. */
struct region_calls {
	struct open_calls calls;
	/* The start of a child whose end is not known, for open_calls_add_resumed(). */
	struct open_calls lone_starts;
	bool is_unverified;
	enum unverified_reason reason; /* if it is */
};

void region_calls_deinit(struct region_calls *found);

/* Finds the calls in the region's own file. 0 or -ENOMEM. */
int region_calls_find(struct unwinder *unwinder, struct catalog *catalog,
		      const struct region_source *source, struct region_calls *out);
