/*
 * Where the sources meet: they bring samples, and the collection adds each to its module, its label
 * and its process.
 *
 * A sample is committed once, when it can change no more. But the output must also show the
 * processes that are still counting, and committing their counts so far would count them again at
 * their end. So the counts of live processes go into a view: a clone of the tally, which is thrown
 * away after it has been written. No number of views counts anything twice.
 *
 * Gathering a view takes time, in which processes end. A process that ends before its turn is
 * committed to the tally and the view alike. A process that ends after its turn is in the view
 * already, and goes to the tally alone.
 */
#pragma once

#include "collect/catalog.h"
#include "collect/handovers.h"
#include "collect/named.h"
#include "collect/tree.h"

#define SAMPLE_MAX_VARIABLES 6

extern const struct cause cause_out_of_memory;

struct collection {
	struct findings findings;
	struct catalog catalog;
	struct tree tree;
	struct label_table labels;
	struct named_counters named;
	struct handovers handovers;
	struct death_places death_places;
	struct label *mark; /* the label from `profkeep mark`, for processes without their own */

	uint64_t view; /* the number of the latest view */
	/* The current view is being taken because the mark is about to change. */
	bool view_ends_mark;
	struct findings view_findings; /* these last only until the next view begins */
	struct counts added;	       /* the counts that the latest sample added */
};

/* What one address space has added to one module, over its life. */
struct contribution {
	struct tracked_module *tracked; /* NULL for named counters */
	struct counts labelled;		/* what views have already given to labels */
	uint64_t view;			/* the number of the latest view that it is in */
};

/* The process that counted a sample, with the label and environment variables that apply. */
struct producer {
	struct process *process; /* may be NULL */
	struct label *label;
	struct strings variables;
	uint64_t sent_ns;      /* when the region was sent; 0 for a snapshot from BPF */
	struct mounts *mounts; /* for a producer without a process; NULL for the agent's own */
};

void collection_init(struct collection *collection, bool mend, const char *label_variable);
void collection_deinit(struct collection *collection);

/* Names `process`, which may be NULL, in the findings that follow. Returns those findings. */
struct findings *collection_blame(struct collection *collection, const struct process *process);

/* The label that a producer's counts go to, or NULL. */
struct label *collection_label_of(const struct collection *collection,
				  const struct producer *producer);

/*
 * collection_commit() adds a sample that can change no more to the totals. collection_view() adds a
 * live process's sample to the open view. Both fill in the sample's pid, variables and mounts. A
 * failure goes into the findings.
 *
 * Both take a slice (see struct slicing) like a whole sample. No view may begin or end between two
 * slices of a sample, and a sample that is committed in slices must be its contribution's last.
 */
void collection_commit(struct collection *collection, struct contribution *contribution,
		       const struct producer *producer, struct sample sample);
void collection_view(struct collection *collection, struct contribution *contribution,
		     const struct producer *producer, struct sample sample);

/*
 * Opens a view. With `ends_mark`, what the live processes have counted so far is accounted for now,
 * even if there is no mark, so that the next mark does not get those counts.
 */
void collection_begin_view(struct collection *collection, bool ends_mark);
/* Throws the view away. The view's findings stay until the next view begins. */
void collection_end_view(struct collection *collection);

void contribution_deinit(struct contribution *contribution);
