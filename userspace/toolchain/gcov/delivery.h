/*
 * Delivery: bringing the .gcda files in one place (see place.h) up to date.
 *
 * A file cannot just be overwritten, because libgcov and other runs add to it too. Nor can the
 * missing counts just be added, because a live process's counts are delivered again and again, and
 * mending (see mend.h) depends on the file's whole content. So the agent remembers the change that
 * it made to each file. The next delivery undoes that change and makes the whole new one, in one
 * atomic replacement.
 */
#pragma once

#include "toolchain/gcov/place.h"
#include "toolchain/gcov/total.h"

/* How the files should differ from what libgcov alone has written to them. */
struct gcov_correction {
	struct gcov_total missing; /* counts that libgcov did not write */
	struct gcov_total doubled; /* a parent's counts, which libgcov wrote again for a child */
	bool is_partial;	   /* even so the files will lack the counts of some process */
};

/* Frees the correction's memory, and leaves it empty and ready for use. */
void gcov_correction_deinit(struct gcov_correction *correction);
/* `copy` must be empty, and stays so after a failure. 0 or -ENOMEM. */
int gcov_correction_copy(struct gcov_correction *copy, const struct gcov_correction *correction,
			 const struct gcov_module *module);

/* A module's files in one place. */
struct gcov_target {
	struct gcov_place place;
	/* The change that the agent has made to each object's file; NULL before any delivery. */
	struct gcov_file_change *applied;
	size_t applied_count;
};

void gcov_target_deinit(struct gcov_target *target);

struct gcov_delivery_options {
	struct gcov_module *module;
	bool mend;
	struct findings *findings;
	uint64_t patience_ns;		  /* the time left for waiting on other processes' locks */
	const struct counts *adjustments; /* of the whole run; or NULL */
	bool has_other_places;		  /* some of the run's counts have gone elsewhere */
};

/*
 * Puts `correction` into the files, in place of the one delivered before. A file that cannot be
 * brought up to date is a finding, and does not affect the other files. Returns true if no file
 * failed.
 */
bool gcov_deliver(struct gcov_delivery_options *options, struct gcov_target *target,
		  const struct gcov_correction *correction);
