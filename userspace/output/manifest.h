/* Making run.json, the manifest of an output directory. */
#pragma once

#include "collect/collection.h"

#define MANIFEST_MAX_RUNNING 1000

/* What run.json says that the collection does not know. */
struct run_facts {
	const char *mode;
	char *const *command; /* or NULL */
	int status;	      /* the command's exit status; negative while there is none */
	bool is_finished;
	/* The run's number in the directory: 1, unless --append adds to earlier runs. */
	unsigned run;
	uint64_t started_ns;
	/* How much of labels.bin holds whole records. */
	uint64_t labels_bytes;
	const char *const *event_names;
	size_t event_count;
	/* An array of the files that stock runtimes wrote into the directory. */
	json_object *stock_files;
	json_object *earlier; /* the run.json that --append adds to; or NULL */
};

/* Returns the content of run.json, which the caller owns; NULL when out of memory. */
json_object *manifest_create(const struct run_facts *facts, const struct collection *collection,
			     const struct findings *findings);

#define MANIFEST_COUNT_BYTES 48
/* Writes the words that begin the detail of a cause that `counts_processes`. */
void manifest_count_processes(char *text, uint64_t count);
