/*
 * A child of the launcher that tells a signal for the whole process group from a signal for the
 * launcher alone. Nobody knows the listener's pid, so it gets only the first kind.
 */
#pragma once

#include <stdbool.h>

struct group_listener {
	int pid; /* negative if it could not be started */
	int fd;
};

/* Call with the signals blocked. If this fails, group_listener_got() is always false. */
void group_listener_start(struct group_listener *listener);
void group_listener_stop(struct group_listener *listener);

/* Whether the listener has also received this signal. Ask once for each signal that arrives. */
bool group_listener_got(const struct group_listener *listener, int number);
