/* The command's process. It is forked before the agent changes anything, and waits to be let go. */
#pragma once

#include "base/buffer.h"
#include "base/rights.h"
#include "launch/signals.h"

struct child {
	int pid;
	int gate_fd;
};

int child_fork(struct child *child, char **command, const struct user *user,
	       const struct signal_state *signals);
/* Lets it exec, with these "NAME=value" strings added. Closing the gate instead makes it exit. */
int child_release(struct child *child, const struct buffer *variables, bool pin_memory);

/* Returns only on failure, which it has reported, with the status that a shell would give. */
int child_exec(char **command);

/* Gives this process the environment that `user` had before sudo, as far as a command needs it. */
int child_prepare_environment(const struct user *user);
/* The file that `name` would run, to free(); or NULL. */
char *child_find_program(const char *name);
