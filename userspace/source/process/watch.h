/*
 * The process tree without BPF: the processes that send a region, and their ancestors, each watched
 * through a pidfd. The counts do not depend on any of this.
 */
#pragma once

#include "collect/tree.h"

struct watch {
	struct tree *tree;
	const char *const *variables;
	int epoll_fd;
	size_t pidfds_left; /* once none is left, a process is checked through /proc instead */
	struct watched *watched;
};

/* What a message from the runtime says of its sender. */
struct sender {
	int pid;
	int pidfd; /* or -1; watch_identify() takes it over */
	int parent_pid;
	bool has_token; /* it knows the run's random token, which shows that it is in the run */
	bool is_forked;
	uint64_t time_ns;
	struct strings command;
	struct strings variables;
};

int watch_init(struct watch *watch, struct tree *tree, const char *const *variables,
	       size_t max_pidfds);
void watch_deinit(struct watch *watch);

/* Finds the sender's process, or adds it with its ancestors. NULL for a sender outside the tree. */
struct process *watch_identify(struct watch *watch, const struct sender *sender);
/* Adds every running descendant of the agent to the tree, so that the output lists it. */
void watch_add_descendants(struct watch *watch);
/*
 * Marks the processes that have ended as such in the tree. With `thorough`, also checks the
 * processes that have no pidfd. Returns whether any pidfd showed an end.
 */
bool watch_poll(struct watch *watch, bool thorough);
