/*
 * From copies of a process's memory to samples.
 *
 * Unlinked counters hold more than the process counted: what it inherited at a fork, and what its
 * stock runtime added in from a file. This remembers those baselines for each address space.
 */
#pragma once

#include "collect/collection.h"

/* One module, in one snapshot. */
struct capture {
	struct account *account;
	uint64_t bias;
	struct snapshot words;
	bool has_holes;	 /* some words are missing, which has been reported */
	int locked_part; /* for the moments of a lock; -1 if the file is not this module's */
};

struct capture_set {
	uint64_t space;
	enum moment moment;
	uint32_t flags;		 /* enum snapshot_flags */
	struct process *process; /* may be NULL */
	const char *locked_path; /* for the moments of a lock on a named file; borrowed */
	struct capture *captures;
	size_t count;
	size_t capacity;
};

struct baselines {
	struct collection *collection;
	struct space_state *spaces;
	uint64_t changes; /* to the space in `watched` */
	uint64_t watched;
};

void baselines_deinit(struct baselines *baselines);

/* Commits whatever the moment makes final. May take the captures' words. */
void baselines_apply(struct baselines *baselines, struct capture_set *set);
/* Adds a live address space to the view. */
void baselines_view(struct baselines *baselines, struct capture_set *set);

/* Returns a new, empty capture; or NULL. */
struct capture *capture_set_add(struct capture_set *set, struct account *account, uint64_t bias);
void capture_set_deinit(struct capture_set *set);
