/* From the value of --diff to a change whose files are matched with the sources of some runs. */
#pragma once

#include "diff/patch.h"
#include "report/change/run_sources.h"

/* Start it zeroed. */
struct diff_input {
	const char *name; /* for messages */
	char *tree;	  /* the folder here at which the change's paths start */
};

void diff_input_deinit(struct diff_input *input);

/*
 * Reads the change. `value` is "-" for standard input, a range of git.h, or a file. A name that is
 * both of those is the revision, since a program can be called "main". `root` is the project's.
 */
int diff_input_read(struct diff_input *input, const char *value, const char *root,
		    struct patch *patch, struct error *error);
/*
 * Finds each file's source, and makes the sources whole where their text is at hand. Of the
 * untracked files it keeps only sources.
 */
int diff_input_place(const struct diff_input *input, const struct run_sources *sources,
		     struct patch *patch, struct error *error);
