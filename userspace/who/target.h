/* A question in one module: the counters that bear on it, and what they show of a label. */
#pragma once

#include "collect/label_file.h"
#include "who/question.h"

struct target;

/*
 * Looks for the question's code in `module`, and sets *out to NULL when there is none. Otherwise
 * `module`, `question` and `names` must outlive *out.
 */
int target_create(struct module *module, struct question *question, struct source_names *names,
		  struct target **out, struct error *error);
void target_destroy(struct target *target);
DEFINE_CLEANUP(struct target *, target_destroy)

/* Appends those counts of `record` that bear on the target. */
int target_read_counts(const struct target *target, struct label_record *record,
		       struct counts *counts, struct error *error);
/*
 * 1 when a label with these sorted counts reached the target, 0 when it did not, or a negative
 * errno. With `is_rough`, it is enough that it ran a part of a spot's function.
 */
int target_ran(struct target *target, const struct counts *counts, bool is_rough,
	       struct error *error);
/* Sets `ran_unlabelled` in the spots that ran more often in `total` than in all the `labelled`. */
int target_find_unlabelled(struct target *target, const struct tally *total,
			   const struct counts *labelled, struct error *error);
