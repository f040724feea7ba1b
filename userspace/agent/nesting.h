/*
 * A `profkeep run` inside another.
 *
 * A linked program talks to one agent, the nearest. So an inner agent connects to the agent outside
 * it, and passes each message on with its descriptors. Both agents then read the same memfd, and
 * both see its lock released when the region ends. The outer agent passes the message on in its
 * turn.
 *
 * The files in place are the stock runtime's own files outside the output directory, such as .gcda
 * files. They must get each count once (see toolchain/delivery.h). The innermost agent delivers the
 * counts, since its user may read the files as soon as that run has ended. The inner agent says how
 * far it has got, so that the outer agent can take over, or else report what is missing.
 *
 * The connection stays open and carries all of this in order. If it closes before the inner agent
 * has said NESTING_FINISHED, something was not passed on, and the outer run is incomplete.
 */
#pragma once

#include <stdint.h>

#include "runtime/counters/protocol.h"

enum nesting_verb {
	NESTING_HELLO = 1,
	NESTING_MESSAGE,    /* followed by the runtime's message, with its descriptors */
	NESTING_DELIVERING, /* the files in place are about to be written */
	NESTING_FINISHED,
	/* The remaining verbs are bad news, which can make the outer run incomplete too. */
	NESTING_LOST,	     /* some messages never got as far as the inner agent's link */
	NESTING_UNDELIVERED, /* the files in place lack counts */
	NESTING_UNLINKED,    /* a stock runtime wrote to the inner run's directory */
};

struct nesting_packet {
	struct protocol_head head; /* of type PROTOCOL_NESTED */
	uint64_t token;		   /* the outer agent's; 0 when it is not known */
	uint32_t verb;
	/* Of a message's sender. The pid is 0 when the two agents have different pid namespaces. */
	int32_t pid;
	uint32_t uid;
	uint32_t padding;
};
_Static_assert(sizeof(struct nesting_packet) == 32, "two releases may meet");
