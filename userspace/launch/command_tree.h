/*
 * The agent as the command's parent. It starts the command, passes signals on to it, reaps it and
 * its orphans, and times the linger. launcher.h has the whole picture. An agent goes like this:
 *
 *   command_tree_start()                 the command's process exists, and waits
 *   ...attach to tree->child.pid...      on failure, command_tree_cancel()
 *   child_release(&tree->child, ...)     the command runs
 *   while (command_tree_is_active())
 *           command_tree_wait()
 *
 * An agent with a poll() of its own adds `signal_fd`, `launcher_fd` and `deadline_ns` to it, and
 * calls command_tree_update() in place of command_tree_wait().
 */
#pragma once

#include <stdint.h>

#include "base/progress.h"
#include "launch/child.h"

/* What the launcher sends the agent for each signal that the launcher receives. */
struct signal_notice {
	int number;
	int has_reached_command; /* it was sent to the whole job */
};

struct command_tree_options {
	struct child_options child;
	uint64_t linger_ns;
	/* Is told of each child that has been reaped, the command included. May be NULL. */
	void (*handle_exit)(void *context, int pid, int wait_status);
	void *context;
};

struct command_tree {
	const struct command_tree_options *options;
	struct signal_state first_signals;
	struct child child;
	int signal_fd;
	/* Carries the command's pid out, and signal notices in. -1 if the launcher is gone. */
	int launcher_fd;

	int status;	      /* the command's, as a shell reports it; -1 while it runs */
	uint64_t deadline_ns; /* the end of the linger; UINT64_MAX while the command runs */
	int stop_signal;      /* the last SIGINT or SIGTERM, or 0 */
	bool is_linger_interrupted;
	bool has_children;
};

/* For the launcher, which hands the result to the agent. */
void command_tree_init(struct command_tree *tree, const struct command_tree_options *options,
		       const struct signal_state *first_signals, int signal_fd, int launcher_fd);

/*
 * Forks the command's process, and takes the agent out of the job's session. A command of no words
 * has no process, and has ended at once with status 0.
 */
int command_tree_start(struct command_tree *tree, struct error *error);
/* Ends a command that has not been released, and waits for it. Accepts a failed start. */
void command_tree_cancel(struct command_tree *tree);

/* Passes on the signals that have come, and reaps the children that have ended. Never blocks. */
void command_tree_update(struct command_tree *tree);
/* Waits for a signal, the linger's end or `other_fd` (-1 for none), and then updates the tree. */
void command_tree_wait(struct command_tree *tree, int other_fd);

/* Whether the agent has to go on: it has children, and the linger is not over. */
bool command_tree_is_active(const struct command_tree *tree);
/* Shows how much of the linger is left. */
void command_tree_show_linger(const struct command_tree *tree, struct progress *progress);

static inline bool command_tree_has_command_ended(const struct command_tree *tree)
{
	return tree->status >= 0;
}
