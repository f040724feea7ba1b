/* The whole part of a directory's labels.bin. */
#pragma once

#include "collect/label_file.h"
#include "report/module_set.h"

struct label_log {
	char *name;
	struct buffer bytes;
	struct cursor records;
};

int label_log_init(struct label_log *log, const struct run_dir *dir, struct error *error);
void label_log_deinit(struct label_log *log);

/* Calls `visit` with each record and its module, until that fails. Shows progress. */
typedef int label_visitor(void *context, struct report_module *module, struct label_record *record,
			  struct error *error);
int label_log_walk(const struct label_log *log, const struct module_set *modules,
		   label_visitor *visit, void *context, struct error *error);
/* The same for each run in turn. -ENOENT, with how to get labels, when no run has any. */
int label_log_walk_runs(const struct run_dirs *dirs, const struct module_set *modules,
			label_visitor *visit, void *context, struct error *error);

/* Appends a record's counts. */
int label_log_read_counts(struct label_record *record, struct counts *counts, struct error *error);

/* Gives each module the counts of these labels. -ENOENT when one of them is in no run. */
int label_log_select(const struct run_dirs *dirs, const struct word_list *labels,
		     const struct module_set *modules, struct error *error);
