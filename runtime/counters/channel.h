/* Finding the agent, and sending it one message. */
#pragma once

#include <stdbool.h>

#include "counters/protocol.h"

/* Whether there is an agent that this process may talk to. The search happens once. */
bool profkeep_channel_find(void);

/* A memfd that the agent lends for the module of `message`, or a negative errno. */
int profkeep_channel_borrow(const struct protocol_message *message);

/*
 * Completes `message` with what describes the process, including the NULL-terminated list of
 * `variables` (which may be NULL), and sends it with `fd_count` descriptors. Waits only briefly.
 */
int profkeep_channel_send(struct protocol_message *message, const char *const *variables,
			  const int *fds, int fd_count);
