/*
 * The signals that profkeep passes on to its command: HUP, INT, QUIT, TERM, USR1, USR2, ALRM and
 * the real-time signals.
 */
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
/* Undoes signals_take(), in the command's process. */
void signals_restore(const struct signal_state *saved);
/* Whether profkeep was started with this signal ignored, and so the command too. */
bool signals_is_ignored(int number);
/* Takes the next pending signal and returns its number, or 0 if there is none. */
int signals_next(int signal_fd);
