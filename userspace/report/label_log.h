/*
 * Reads an output directory's labels.bin. A label is a name, such as a test's, that the user gave
 * to some of a run's counts. Each record of the file holds counts of one module under one label.
 *
 * Only the first "labels_bytes" bytes are read: run.json gives that as the length that is
 * completely written.
 */
#pragma once

#include "collect/label_file.h"
#include "report/module_set.h"

struct label_log {
	char *name;
	struct cursor records;
};

/* -ENOENT, with advice, when no run has any labels. */
int label_log_check_any(const struct run_dirs *dirs, struct error *error);

/* A run without labels gives an empty log. Call label_log_deinit() even after a failure. */
int label_log_init(struct label_log *log, const struct run_dir *dir, struct error *error);
void label_log_deinit(struct label_log *log);

/*
 * label_log_walk() calls `visit` with each record and its module, and stops at the first failure.
 * It skips the records of modules that are not in `modules`, and shows progress.
 */
typedef int label_visitor(void *context, struct report_module *module, struct label_record *record,
			  struct error *error);
int label_log_walk(const struct label_log *log, const struct module_set *modules,
		   label_visitor *visit, void *context, struct error *error);
/* Walks the log of each run in turn. -ENOENT, with advice, when no run has any labels. */
int label_log_walk_runs(const struct run_dirs *dirs, const struct module_set *modules,
			label_visitor *visit, void *context, struct error *error);

/* Appends the counts in `record` to `counts`. */
int label_log_read_counts(struct label_record *record, struct counts *counts, struct error *error);

/* Fills each module's `counts` with the counts of `labels`. -ENOENT when a label is in no run. */
int label_log_select(const struct run_dirs *dirs, const struct word_list *labels,
		     const struct module_set *modules, struct error *error);
