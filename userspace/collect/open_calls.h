/*
 * Open calls (see toolchain/adjustments.h) on their way from a source to the modules' tallies.
 *
 * A source gathers the calls of one address space: those open at its ends with a count of 1, and
 * those open at its start with -1. Calls that stand at both cancel. What is left goes to the
 * collection apart from the counters, in either order, since both simply add up.
 */
#pragma once

#include "collect/collection.h"

struct open_call {
	struct binary *binary; /* an instrumented file */
	uint64_t address;      /* `address` and `is_in_call` are as in struct call_site */
	bool is_in_call;
	int64_t count;
	bool has_selector; /* see struct graph_selector */
	uint8_t selector;
};

/* Start it zeroed. */
struct open_calls {
	struct open_call *items;
	size_t count, capacity;
};

/* What views have made of one address space's calls. Start it zeroed. */
struct call_account {
	struct open_calls labelled; /* already given to labels */
	/* If set, the calls are for this one of their file's modules, as a region's are. */
	const struct tracked_module *only;
	uint64_t view; /* the number of the latest view that it is in */
};

void open_calls_deinit(struct open_calls *calls);
void call_account_deinit(struct call_account *account);

/* Adds to the count of the same place, and drops a place whose count comes to 0. 0 or -ENOMEM. */
int open_calls_add(struct open_calls *calls, struct open_call call);
int open_calls_add_all(struct open_calls *calls, const struct open_calls *more, int sign);
/*
 * Drops the calls in this module's files. Without its counts, they would show lines that never ran.
 */
void open_calls_drop_module(struct open_calls *calls, const struct tracked_module *tracked);

/* Adds to `functions`, by index, those that have any of the counts. 0 or -ENOMEM. */
int open_calls_list_functions(const struct module *module, const struct counts *counts,
			      struct counts *functions);
/*
 * For a child whose start is known, and whose end is not. Adds to `calls` the innermost of
 * `starts`, and any other in one of `functions`: those of `tracked` in which the child has counted.
 * 0 or -ENOMEM.
 *
 * Such a function is known to have gone on in the child, and its counts would contradict each other
 * without the start. The child may never have returned to any other function, whose start would
 * then show the rest of its lines as run.
 */
int open_calls_add_resumed(struct collection *collection, const struct tracked_module *tracked,
			   const struct counts *functions, const struct open_calls *starts,
			   struct open_calls *calls);

/*
 * open_calls_commit() adds the calls of an address space that has ended to the totals.
 * open_calls_view() adds those of a live one to the open view. A failure goes into the findings.
 */
void open_calls_commit(struct collection *collection, struct call_account *account,
		       const struct producer *producer, const struct open_calls *calls);
void open_calls_view(struct collection *collection, struct call_account *account,
		     const struct producer *producer, const struct open_calls *calls);
