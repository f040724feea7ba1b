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
	size_t pidfds_left; /* past that, a process is looked for now and then */
	struct watched *watched;
};

/* What a message from the runtime says of its sender. */
struct sender {
	int pid;
	int pidfd; /* or -1; watch_identify() takes it over */
	int parent_pid;
	bool has_token;
	bool is_forked;
	uint64_t time_ns;
	struct strings command;
	struct strings variables;
};

int watch_init(struct watch *watch, struct tree *tree, const char *const *variables,
	       size_t max_pidfds);
void watch_deinit(struct watch *watch);

/* NULL when the sender is not in the tree. */
struct process *watch_identify(struct watch *watch, const struct sender *sender);
/* Adds whatever is running below the agent, to be listed. */
void watch_add_descendants(struct watch *watch);
/* Ends the processes that have ended. With `thorough`, also those without a pidfd. */
bool watch_poll(struct watch *watch, bool thorough);
