/*
 * Finding the agent, and sending it one message.
 *
 * The environment names the agent. If the environment was cleared, the runtime looks for the agent
 * among the process's ancestors. Each message has a connection of its own, so the program never
 * finds a descriptor of the runtime's left open. Every wait has a time limit, so that a stuck agent
 * cannot hang the program.
 */
#pragma once

#include <linux/limits.h>
#include <stdbool.h>
#include <sys/un.h>

#include "counters/protocol.h"

/* What the process knows of its agent. Part of the hub. */
struct channel {
	int pid; /* of the agent; 0 when not known */
	/* Bits of `enum agent_flags`. */
	uint32_t flags;
	uint64_t token;	       /* 0 until the agent has accepted this process */
	uint64_t waited_ns;    /* time spent waiting for the agent; see PATIENCE_NS */
	uint64_t last_wait_ns; /* when the last wait ended */
	/*
	 * The agent has two sockets, because a new network namespace hides the abstract socket, and
	 * a new root directory hides the path.
	 */
	struct sockaddr_un abstract;
	char path[PATH_MAX];
};

/*
 * Returns whether there is an agent that this process may talk to. If so, the hub (see hub.h)
 * exists afterwards. This function calls libc, so the hub must not be locked. The functions below
 * need the hub locked.
 */
bool profkeep_channel_find(void);

/*
 * Asks the agent to lend a used memfd for the module of `message`, which has `bytes` of counters.
 * Returns its descriptor, or a negative errno.
 */
int profkeep_channel_borrow(const struct protocol_message *message, size_t bytes);

/*
 * Fills in the fields of `message` that describe the process. Then sends the message, the process's
 * label, and `fd_count` descriptors (at most two). Waits for a busy agent, within time limits that
 * hold for the whole process. Returns 0 or a negative errno.
 */
int profkeep_channel_send(struct protocol_message *message, const int *fds, int fd_count);

/* Starts the limits on waiting afresh, for a forked child. */
void profkeep_channel_renew_patience(void);
