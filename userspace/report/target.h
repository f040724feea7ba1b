/* A function or a line that the user named, and the counters of one module that decide it. */
#pragma once

#include "report/source_names.h"

/* What `who` was asked about. */
struct place {
	const char *function; /* borrowed; NULL for a line */
	uint32_t line;
	char *file;	      /* for a line: the source's path, or the last components of it */
	char *canonical_file; /* the real path of `file`, taken from the working directory */
};

/*
 * Parses `text` as FILE:LINE, or else takes it for a function's name. `text` must outlive `place`.
 */
int place_init(struct place *place, const char *text, struct error *error);
void place_deinit(struct place *place);

/* A place in one module. */
struct target;

/*
 * Looks for `place` in `module`, and sets *out to NULL when it is not there. Otherwise `module`,
 * `place` and `names` must outlive *out.
 */
int target_create(struct module *module, const struct place *place, struct source_names *names,
		  struct target **out, struct error *error);
void target_destroy(struct target *target);

/* Drops the counts that have no bearing on the target. `counts` must be sorted by index. */
void target_filter(const struct target *target, struct counts *counts);
/* 1 when these filtered counts reached the target, 0 when they did not, or a negative errno. */
int target_ran(struct target *target, const struct counts *counts, struct error *error);
