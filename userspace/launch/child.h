/*
 * The command's process. It is forked before the agent changes anything that a child inherits, and
 * waits at a pipe, the gate, until the agent is ready to watch it.
 */
#pragma once

#include "launch/caller.h"
#include "launch/signals.h"

struct child {
	int pid;
	int gate_fd; /* closing this without child_release() makes the child exit */
};

struct child_options {
	char **command; /* ends with NULL */
	struct user *user;
	struct caller caller; /* launcher_run() fills this in */
	/*
	 * Runs in the child, once that has the user's rights and environment. Turns the message of
	 * child_release() into the variables to add: "NAME=value" strings, each with its NUL.
	 */
	void (*list_variables)(const void *message, struct buffer *out);
	/*
	 * NULL, or runs in the child just before list_variables(). Returns the command to run in
	 * the place of `command`; or NULL, after a message, to run none.
	 */
	char **(*prepare)(char **command);
};

/* The command will start with `signals`. 0 or a negative errno. */
int child_fork(struct child *child, const struct child_options *options,
	       const struct signal_state *signals);
/* Lets the child exec. With `pin_memory`, NUMA balancing leaves the command's pages alone. */
int child_release(struct child *child, const void *message, size_t size, bool pin_memory);

/* Execs `command`. If that fails, prints why and returns the status that a shell would give. */
int child_exec(char **command);
/* The first file of this name on `path`, executable or not, to free(); or NULL. */
char *child_find_file(const char *name, const char *path);
