/* Keeping the output directory up to date with a collection. */
#pragma once

#include "output/journal.h"
#include "output/manifest.h"

/* Why the output is being written. */
enum occasion {
	OCCASION_PERIODIC, /* only what has changed, and only inside the directory */
	/* A snapshot was requested: everything, with the files outside the directory. */
	OCCASION_ASKED,
	/* The run is ending: everything, and run.json says that the run has finished. */
	OCCASION_LAST,
};

struct output {
	struct collection *collection;
	const char *path;
	int dir_fd;
	int labels_fd;
	bool append;
	struct run_facts facts;
	struct journal journal;
	json_object *manifest; /* as last written */
};

/* Locks the directory and changes nothing in it. Call output_deinit() after a failure too. */
int output_init(struct output *output, struct collection *collection, const char *path, bool append,
		struct error *error);
void output_deinit(struct output *output);

/* Replaces an earlier run, or prepares to add to it. Fill in `output->facts` first. */
int output_start(struct output *output, struct error *error);
/* Appends the waiting records to labels.bin, once they fill a batch or if `even_if_few`. */
void output_flush_labels(struct output *output, bool even_if_few);
/*
 * Writes the collection with its view. A file that cannot be written is a loss in run.json, and the
 * other files are still written. Returns the first such error. Calls `between` after each module.
 */
int output_write(struct output *output, enum occasion occasion, void (*between)(void *context),
		 void *context, struct error *error);
