/*
 * The code of one object that no run has, and how far its lines can be trusted.
 *
 * A build tree keeps objects that the build no longer makes or has yet to make again. Their line
 * tables are of an earlier text, and would add lines that the source does not have. No table has a
 * digest of its source, so an object is judged as make would judge it: by the times of the files.
 */
#pragma once

#include "toolchain/objects.h"

enum source_state {
	SOURCE_CURRENT,
	SOURCE_NEWER,	/* than the object; or neither it nor its folder is there to tell */
	SOURCE_DELETED, /* from a folder that is still there */
	SOURCE_STATES
};

struct built_object {
	struct object_tables tables;
	/* For each source that is not current: its recorded name, percent-encoded, and its state.
	 */
	json_object *stale;
};

/* Says where the sources of objects are. */
struct source_locator {
	/*
	 * Sets *path, to free(), to where the source `name` of the file at `object` is, or would be
	 * if it existed. 0 or -ENOMEM.
	 */
	int (*locate)(struct source_locator *locator, const struct source_name *name,
		      const char *object, char **path);
};

void built_object_deinit(struct built_object *object);

/*
 * Takes over `tables`, trims them by `known`, and judges the sources of what is left. That code
 * becomes known if all of them are current. Returns 1; or 0 if nothing is left, or the object is
 * one of Autoconf's checks. Call built_object_deinit() in any case.
 */
int built_object_init(struct built_object *object, struct object_tables *tables,
		      struct key_set *known, struct source_locator *locator, struct error *error);
/* Returns an enum source_state, or -ENOMEM. */
int built_object_source_state(const struct built_object *object, const struct source_name *name);
