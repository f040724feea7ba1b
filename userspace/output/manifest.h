/* Making run.json, the manifest of an output directory. */
#pragma once

#include "collect/collection.h"

#define MANIFEST_MAX_RUNNING 1000

/* What run.json says that the collection does not know. */
struct run_facts {
	const char *mode;
	char *const *command; /* or NULL */
	int status;	      /* negative while there is none */
	bool is_finished;
	unsigned run;
	uint64_t started_ns;
	uint64_t labels_bytes;
	const char *const *event_names;
	size_t event_count;
	json_object *stock_files;
	json_object *earlier; /* the run.json that --append adds to; or NULL */
};

/* NULL when out of memory. */
json_object *manifest_create(const struct run_facts *facts, const struct collection *collection,
			     const struct findings *findings);
