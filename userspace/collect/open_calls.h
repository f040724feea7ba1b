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
	uint64_t view;		    /* the number of the latest view that it is in */
};

void open_calls_deinit(struct open_calls *calls);
void call_account_deinit(struct call_account *account);

/* Adds to the count of the same place, and drops a place whose count comes to 0. 0 or -ENOMEM. */
int open_calls_add(struct open_calls *calls, struct open_call call);

/*
 * open_calls_commit() adds the calls of an address space that has ended to the totals.
 * open_calls_view() adds those of a live one to the open view. `account` may be NULL if no view has
 * had the address space. A failure goes into the findings.
 */
void open_calls_commit(struct collection *collection, struct call_account *account,
		       const struct producer *producer, const struct open_calls *calls);
void open_calls_view(struct collection *collection, struct call_account *account,
		     const struct producer *producer, const struct open_calls *calls);
