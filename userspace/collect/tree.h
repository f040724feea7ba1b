/* The processes of the tree that are alive, or whose counts are still on their way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "collect/death_place.h"
#include "collect/label.h"
#include "collect/mount_history.h"

#define PROCESS_HOT_FUNCTIONS 3
#define PROCESS_MAX_EVENTS 8
#define STATUS_UNKNOWN (-1)

/* NUL-terminated strings, end to end. */
struct strings {
	char *data;
	size_t size;
};

struct process {
	uint64_t key; /* the number by which the source of its events knows the process */
	uint64_t id;  /* its number in the output: 1, 2, 3... */
	uint64_t parent_id;
	uint64_t identity; /* without BPF, the inode number of its pidfd; or 0 */
	int pid;
	int parent_pid;
	struct strings command;
	struct strings variables; /* only those that the agent watches */
	struct label *label;
	struct mount_history mounts;
	struct mounts *next_mounts; /* a table that BPF is still sending; held */
	bool is_newcomer;	    /* it entered the agent's cgroup from outside */
	uint64_t unlisted_space;    /* its address space, until BPF has listed its files */
	unsigned execs;
	/* Whether unverified.h has counted it for good, and the latest view that counted it. */
	bool is_unverified;
	uint64_t unverified_view;
	uint64_t start_ns;
	uint64_t end_ns; /* 0 while it lives */
	int status;	 /* as from wait() */
	bool out_of_memory;
	struct death_choice death; /* the collection owns its places */
	/* the path of an unlinked module that it ran, or NULL; the catalog owns the text */
	const char *unlinked_module;
	uint64_t cpu_ns;
	uint64_t peak_bytes;
	/* Its counts of the perf events that --events names. */
	uint64_t events[PROCESS_MAX_EVENTS];
	/* The functions that have the process's highest counters. */
	struct hot_function {
		struct module *module;
		size_t function;
		uint64_t count;
	} hot[PROCESS_HOT_FUNCTIONS]; /* highest first */

	unsigned holds; /* the process stays in the tree while this is above 0 */
	UT_hash_handle hh, by_pid;
	struct process *earlier, *later; /* processes with the same pid */
	struct process *prev, *next;	 /* among the ended */
};

struct tree {
	struct process *by_key, *by_pid, *ended;
	struct label_table *labels;
	const char *label_variable; /* or NULL */
	bool labels_tests;	    /* a test's name in its harness is a label too */
	/* How many processes the run has seen start, has seen killed, and has alive now. */
	uint64_t started;
	uint64_t killed;
	uint64_t alive;
	/* How many keys tree_make_key() has made. */
	uint64_t own_keys;
	bool failed; /* a process went unrecorded, for lack of memory */
};

void tree_deinit(struct tree *tree);

/* A key that no BPF program uses. */
uint64_t tree_make_key(struct tree *tree);
/* Adds a process that is a copy of `parent`, which may be NULL. NULL when out of memory. */
struct process *tree_fork(struct tree *tree, uint64_t key, int pid, const struct process *parent,
			  uint64_t time_ns);
/* Copies in the process's command and variables. Its label changes only if they give a label. */
void tree_describe(struct tree *tree, struct process *process, struct strings command,
		   struct strings variables);
/* Marks the process as ended, but keeps it. A second call only fills in an unknown status. */
void tree_end(struct tree *tree, struct process *process, int status, uint64_t time_ns);
void tree_remove(struct tree *tree, struct process *process);

struct process *tree_find(const struct tree *tree, uint64_t key);
/* The process that had this pid at that time; failing that, the first with the pid; or NULL. */
struct process *tree_find_pid(const struct tree *tree, int pid, uint64_t time_ns);
/* The label that these variables give, held; or NULL. */
struct label *tree_label_of(const struct tree *tree, struct strings variables);

/* The last part of its program's name. */
const char *process_name(const struct process *process);
/* Names `process`, which may be NULL, in the next findings. Returns `findings`. */
struct findings *process_blame(struct findings *findings, const struct process *process);
bool process_was_killed(const struct process *process);
/* Updates `hot` with the highest of these counts. */
void process_note_counts(struct process *process, struct module *module,
			 const struct counts *counts);

/* Replaces `copy` with a copy of `strings` that is sure to end in NUL. False if out of memory. */
bool strings_copy(struct strings *copy, struct strings strings);
