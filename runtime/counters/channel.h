/* Finding the agent, and sending it one message. */
#pragma once

#include <linux/limits.h>
#include <stdbool.h>
#include <sys/un.h>

#include "counters/protocol.h"

/* What the process knows of its agent. Part of the hub. */
struct channel {
	int pid; /* 0 when not known */
	uint32_t flags;
	uint64_t token;	       /* 0 until the agent has accepted this process */
	uint64_t waited_ns;    /* for the agent, since the last long break from waiting */
	uint64_t last_wait_ns; /* when the last wait ended */
	/* Two sockets: a new network namespace hides the abstract one, and a new root the path. */
	struct sockaddr_un abstract;
	char path[PATH_MAX];
};

/*
 * Whether there is an agent that this process may talk to; if so, there is a hub. Calls libc, so
 * the hub must not be locked. The other functions need it locked.
 */
bool profkeep_channel_find(void);

/* A memfd that the agent lends for the module of `message`, or a negative errno. */
int profkeep_channel_borrow(const struct protocol_message *message);

/*
 * Completes `message` with what describes the process, including its label, and sends it with
 * `fd_count` descriptors. Waits for a busy agent, within limits that hold for the whole process.
 */
int profkeep_channel_send(struct protocol_message *message, const int *fds, int fd_count);

/* Starts the limits on waiting afresh, for a forked child. */
void profkeep_channel_renew_patience(void);

/* A digest of the label that a message would carry now. */
uint64_t profkeep_channel_label_digest(void);
