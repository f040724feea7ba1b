/* For every line of a report, the labels that reach it: what `profkeep who` says of one line. */
#pragma once

#include "report/html/label_sets.h"
#include "report/measure.h"
#include "report/source_names.h"

struct line_labels {
	char **names; /* sorted; a label's number is its index here */
	size_t count;
	struct label_sets sets;
	struct labelled_file *files;
};

/*
 * Evaluates each label of the runs, or each of `only` if that is not empty. Runs without labels
 * give a `count` of 0. `labels` must start zeroed, and `coverage` must outlive it. Call
 * line_labels_deinit() even after a failure; that leaves it zeroed again.
 */
int line_labels_init(struct line_labels *labels, const struct report_input *input,
		     struct source_names *names, const struct word_list *only,
		     const struct coverage *coverage, struct error *error);
void line_labels_deinit(struct line_labels *labels);

/* A set's number for each of the file's COVERAGE_LINE entries. NULL if no label came near it. */
const uint32_t *line_labels_find(const struct line_labels *labels,
				 const struct coverage_file *file);
