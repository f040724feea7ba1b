/* The labels of some runs, and where their records are. */
#pragma once

#include "report/label_log.h"

/* How far the counts that are derived from a label's counters can be trusted. */
enum label_trust {
	LABEL_EXACT,
	/* A process forked, panicked or died at an unknown place, so lines can be wrong.
	 */
	LABEL_ROUGH,
	/* A process crashed at an unknown place, perhaps before its function counted anything. */
	LABEL_CRASHED,
};

struct known_label {
	bool is_named; /* in the answer */
	enum label_trust trust;
	UT_hash_handle hh;
	char name[];
};

struct located_record {
	const struct report_module *module;
	struct known_label *label;
	struct label_record record;
};

/* Start it zeroed. */
struct labels {
	struct known_label *all;
	struct located_record *records; /* those of one module and label are together */
	size_t record_count, record_capacity;
	struct label_log *logs;
	size_t log_count;
};

/* -ENOENT, with advice, when no run has any labels. Call labels_deinit() after a failure too. */
int labels_init(struct labels *labels, const struct run_dirs *dirs,
		const struct module_set *modules, struct error *error);
void labels_deinit(struct labels *labels);

/* The records of one module. Sets *count to how many there are. */
struct located_record *labels_of_module(const struct labels *labels,
					const struct report_module *module, size_t *count);
/* Sets each label's `trust` from how its processes began and ended. */
int labels_read_trust(struct labels *labels, const struct run_dirs *dirs, struct error *error);
