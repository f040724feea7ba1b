/*
 * The command's process. It is forked before the agent changes anything that a child inherits, and
 * waits at a pipe, the gate, until the agent is ready to watch it.
 */
#pragma once

#include "base/buffer.h"
#include "base/rights.h"
#include "launch/signals.h"

struct child {
	int pid;
	int gate_fd; /* closing this without child_release() makes the child exit */
};

/* The child will run `command` as `user`, with `signals`. 0 or a negative errno. */
int child_fork(struct child *child, char **command, const struct user *user,
	       const struct signal_state *signals);
/*
 * Lets the child exec, with `variables` added to its environment: "NAME=value" strings, each with
 * its NUL. With `pin_memory`, NUMA balancing leaves the command's pages alone.
 */
int child_release(struct child *child, const struct buffer *variables, bool pin_memory);

/* Execs `command`. If that fails, prints why and returns the status that a shell would give. */
int child_exec(char **command);
/* The first file of this name on PATH, executable or not, to free(); or NULL. */
char *child_find_file(const char *name);
