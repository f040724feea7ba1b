/*
 * The code that was built but is in no module of the runs: what the output directories have stored
 * of it, and what --object names. All its counts are 0.
 *
 * Some of it must wait for the modules. An object that is older than a source counts for that
 * source only if nothing newer has lines of it. So the work has two steps, with the modules between
 * them.
 */
#pragma once

#include "objects/index.h"
#include "objects/search.h"
#include "report/source_filter.h"

/* How many there were of something that the user is told about, and the first of them. */
struct never_run_tally {
	struct key_set seen;
	char *first;
};

struct never_run {
	/* The caller sets these, and zeroes the rest. */
	const struct run_dirs *dirs;
	const struct found_files *files;
	struct source_filter *filter;
	struct key_set *known; /* see toolchain/objects.h */

	size_t evaluated; /* how many objects had code that is in no module */

	/* The remaining fields are private. */
	struct tables_sink tables_sink;
	struct source_locator locator;
	struct coverage_sink sink;
	struct built_object *waiting;
	size_t waiting_count, waiting_capacity;
	const struct built_object *current;
	bool wants_stale; /* of the current object's sources, those that are newer than it */
	struct never_run_tally faults, deleted, outdated, doubted;
};

void never_run_deinit(struct never_run *never_run);

/* Whether any of the directories has stored what was built. */
bool never_run_is_stored(const struct run_dirs *dirs);

/*
 * Reads the objects, and gives the filter's sink those that need not wait. `known` must have the
 * code of the modules by then. A named file that has no coverage, or cannot be read, is an error.
 */
int never_run_start(struct never_run *never_run, struct error *error);
/* Gives the sink the rest, and tells the user of what was left out. */
int never_run_finish(struct never_run *never_run, struct error *error);
