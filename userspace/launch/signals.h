/* The signals that `profkeep run` passes on to its command. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* How the signals were when profkeep started, which is how the command gets them. */
struct signal_state {
	sigset_t mask;
	struct sigaction on_child;
};

/* Blocks those signals and SIGCHLD, and returns a signalfd for them; or a negative errno. */
int signals_take(struct signal_state *saved);
void signals_restore(const struct signal_state *saved);
/* The next signal that is pending, or 0. */
int signals_next(int signal_fd);
