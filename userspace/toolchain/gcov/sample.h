/* A sample of a GCC module, decoded once so that it can be added to several totals. */
#pragma once

#include "runtime/gcov/note.h"
#include "toolchain/gcov/total.h"

/*
 * The note that profkeep's runtime left in the region; not to be confused with the notes in a .gcno
 * file. It is all empty for a module that is not linked with that runtime.
 */
struct gcov_sample_note {
	struct gcov_note_header header;
	struct cursor environment; /* "NAME=value" strings */
	struct cursor sites;	   /* for each value site, its address and its list of values */
};

/* The result points into the sample. */
struct gcov_sample_note gcov_sample_read_note(const struct sample *sample);

/*
 * Whether libgcov has written counts that were collected already, such as a forked child's
 * baseline. The agent must then subtract those counts from the file.
 */
bool gcov_sample_is_doubled(const struct sample *sample);

/* Adds a sample, whose counts are `changes`, to a prepared total. 0 or -ENOMEM. */
int gcov_sample_add_to(struct gcov_total *total, const struct gcov_module *module,
		       const struct sample *sample, const struct gcov_changes *changes);

/* What is known of a sample from its earlier slices, if any, and from these changes of its own. */
struct slicing gcov_sample_so_far(const struct sample *sample, const struct gcov_changes *changes);
