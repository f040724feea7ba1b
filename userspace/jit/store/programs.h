/*
 * Programs and libraries that the path in a recording may not lead to: those of a container, and
 * those that have been deleted or replaced. They are opened while their processes live, and held
 * until the recording is written.
 */
#pragma once

#include "base/hash.h"
#include "jit/files/perf_data.h"
#include "source/process/tree_events.h"
#include "source/region/held_files.h"

/* Start it zeroed, with `files` set. */
struct held_programs {
	struct held_files *files;
	struct held_program *table;
};

void held_programs_deinit(struct held_programs *programs);

/* Holds the file of a TREE_MAP event, unless it is held already or cannot be opened. */
void held_programs_add(struct held_programs *programs, const struct tree_event *event);
/*
 * A new read-only descriptor of the file that a mapping with this identity had, for the caller to
 * close; or a negative errno. -ENOENT means that it is not held: look for it at its path.
 */
int held_programs_open(const struct held_programs *programs,
		       const struct perf_file_identity *identity);
