/*
 * Where the sources meet: they bring samples, and this adds each to its module, its label and its
 * process.
 *
 * A sample is committed once, when it can change no more. Output also needs the processes that are
 * still counting: those go into a view, a clone of the tally that is thrown away after it has been
 * written. So no number of snapshots counts anything twice.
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
	struct label *mark; /* of processes that have no label of their own */

	uint64_t view; /* the number of the latest view */
	bool view_ends_mark;
	struct findings view_findings; /* which last as long as the view */
	struct counts added;
};

/* One address space's share of one module, over its life. */
struct contribution {
	struct tracked_module *tracked; /* NULL for named counters */
	struct counts labelled;		/* what views have already given to labels */
	uint64_t view;			/* the latest that it is in */
};

/* Whose sample it is. */
struct producer {
	struct process *process; /* may be NULL */
	struct label *label;
	struct strings variables;
	uint64_t sent_ns; /* of a region; 0 for a snapshot */
};

void collection_init(struct collection *collection, bool mend, const char *label_variable);
void collection_deinit(struct collection *collection);

/* Names `process`, which may be NULL, in the findings that follow. Returns those findings. */
struct findings *collection_blame(struct collection *collection, const struct process *process);

/* Both fill in the sample's variables and mounts. A failure goes into the findings. */
void collection_commit(struct collection *collection, struct contribution *contribution,
		       const struct producer *producer, struct sample sample);
void collection_view(struct collection *collection, struct contribution *contribution,
		     const struct producer *producer, struct sample sample);

/* With `ends_mark`, the live counts so far will not go to the next mark. */
void collection_begin_view(struct collection *collection, bool ends_mark);
void collection_end_view(struct collection *collection);

void contribution_deinit(struct contribution *contribution);
