/*
 * Reporting each load, or mapping of a file's code, in the command's tree. This needs no BPF; it
 * uses the events of tree_events.h.
 */
#pragma once

#include "source/process/tree_events.h"

#define LOADS_RECENT_PROCESSES 1024

struct load {
	int pid;
	const char *process_name; /* "?" when not known */
	uint64_t time_ns;
	struct proc_map map;
	uint64_t generation; /* of the file's inode */
};

struct loads {
	struct tree_events events;

	void (*handle_load)(void *context, const struct load *load);
	/*
	 * Called when a process escapes from view. The kernel removes the perf event from a process
	 * that runs a set-user-ID or unreadable file.
	 */
	void (*handle_escape)(void *context, int pid, const char *process_name);
	void *context;

	/* Indexed by pid modulo the array's size. A later process replaces an earlier process. */
	struct recent_process {
		int pid;
		char name[16];
		uint64_t exec_ns; /* the time of its latest exec; 0 for none */
		uint64_t load_ns; /* the time of its latest load */
	} recent[LOADS_RECENT_PROCESSES];
};

/* Follows `pid` from its next exec on. Set the handlers first. 0 or a negative errno. */
int loads_open(struct loads *loads, int pid);
void loads_close(struct loads *loads);

/* Handles the records so far, in order of time. Returns whether there were any. */
bool loads_drain(struct loads *loads);
