/* An outer agent's links to the agents inside its tree. See nesting.h. */
#pragma once

#include "agent/outer.h"

struct inner_agent {
	struct inner_agent *prev, *next;
	int fd;
	struct process *process; /* held; may be NULL */
	/* It has passed on regions whose counts also go to files outside its directory. */
	bool has_regions_to_deliver;
	/* It has said NESTING_DELIVERING, so this agent must not write those files for it. */
	bool has_begun_delivery;
};

struct inner_agents {
	struct inner_agent *list;
	int epoll_fd; /* readable when an inner agent has sent something; or -1 */
	struct regions *regions;
	struct outer *outer; /* this agent's own outer agent, which must hear of losses too */
	/* Gets each message that is passed on, as if from its sender. */
	void (*handle)(void *context, struct inner_agent *inner, struct envelope *envelope);
	void *context;
};

/* Takes over `fd`, the connection on which `process` has said NESTING_HELLO. */
void inner_agents_add(struct inner_agents *agents, int fd, struct process *process);
void inner_agents_deinit(struct inner_agents *agents);

/* Handles what the inner agents have sent so far. Returns whether there was anything. */
bool inner_agents_poll(struct inner_agents *agents);
