/* An inner agent's link to the agent outside it. See nesting.h. */
#pragma once

#include "agent/inbox.h"
#include "agent/nesting.h"
#include "source/region/regions.h"

struct outer {
	int fd; /* -1 without a link to an outer agent */
	uint64_t token;
	/* The two agents are in the same pid namespace. */
	bool shares_pids;
	unsigned told; /* a bit for each verb that outer_tell() has sent */
};

/* Looks for an outer agent in the environment, then among the ancestors, and greets it. */
void outer_connect(struct outer *outer);
void outer_close(struct outer *outer);

/*
 * Passes on the message in `envelope`, which `arrival` describes. A failure, here or in
 * outer_tell(), closes the link, which tells the outer agent that it lacks something.
 */
void outer_forward(struct outer *outer, const struct envelope *envelope,
		   const struct arrival *arrival);
/* Sends `verb`, unless it has been sent before or there is no link. */
void outer_tell(struct outer *outer, enum nesting_verb verb);
