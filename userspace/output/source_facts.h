/*
 * What a report must know of a source's text and surroundings.
 *
 * The run reads each source once, while it is still what was compiled, and keeps these facts in
 * sources.json. A report then gives the same answer when the source is absent or has been edited.
 */
#pragma once

#include "base/hash.h"
#include "toolchain/markers.h"
#include "toolchain/reporting.h"

struct source_facts {
	struct markers markers;
	/* Of its lines, as digests_encode() gives them. NULL if not known, or if `is_mixed`. */
	char *digests;
	bool is_mixed; /* runs found different versions of it */
	/* It was saved after it was compiled, so its lines may have moved. */
	bool is_newer;
	/* Runs found different markers in it. `markers` has those that all of them found. */
	bool is_disputed;
	bool is_auxiliary; /* see toolchain/cargo_layout.h; or `cover` built it, and it is gone */
	bool is_fresh;	   /* this process has read the file, and not only loaded its facts */
	UT_hash_handle hh;
	char path[];
};

/* The functions below take a hash table by real path, which starts as NULL. */

void source_facts_clear(struct source_facts **table);
struct source_facts *source_facts_find(struct source_facts *table, const char *path);

/*
 * Reads the source at `path`, unless this process has. `name` is the compiler's name for it, and
 * `binary` the file that it was compiled into. A source that cannot be read gets no facts. 0 or
 * -ENOMEM.
 */
int source_facts_read(struct source_facts **table, const char *path, const struct source_name *name,
		      const char *binary, bool wants_digests);

/* Joins `facts` to those that the table has under `path`, or adds a copy there. 0 or -ENOMEM. */
int source_facts_add_as(struct source_facts **table, const struct source_facts *facts,
			const char *path);

/* Adds the facts in `files`, a member of sources.json, in any order. 0, -EBADMSG or -ENOMEM. */
int source_facts_load(struct source_facts **table, json_object *files);
/* Makes that member. NULL when out of memory. */
json_object *source_facts_to_json(const struct source_facts *table);
