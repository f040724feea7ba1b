/*
 * Edits what `perf record` wrote, in place, so that `perf inject` gets every name right.
 *
 * - The jitdumps move into the store, so each marker (see profile.h) is disabled, and a marker for
 *   the stored copy is appended.
 * - perf lets a later mapping hide an earlier mapping. So when a JIT calls mprotect() on an arena,
 *   which is the memory that holds its code, the functions there lose their names. perf makes an
 *   exception only for anonymous memory, in the process that wrote the jitdump. So this code moves
 *   the recorded mapping of every arena to address 0, where it hides nothing. It does the same in
 *   that process's descendants.
 * - A newer perf, such as 6.12, forgets a process's mappings when its main thread exits. Code that
 *   the other threads get afterwards then has no names. So a JIT's main thread loses its exit.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "jit/dump_store.h"

/* Runs recording_scan(), dump_store_gather() and recording_edit() on the file at `path`. */
int recording_prepare(const char *path, struct dump_store *store, struct error *error);

/*
 * For the file that `perf inject` wrote. A newer perf, such as 7.2, gives each function to the
 * process that the marker names, which is the agent. This gives each back to its own process.
 */
int recording_correct_owners(const char *path, struct error *error);

/* For the same file. Adapts each function's file and mapping, as function_file.h explains. */
int recording_adapt_to_libdw(const char *path, struct dump_store *store, struct error *error);

/* The layout is in Linux's tools/perf/Documentation/perf.data-file-format.txt. */
struct recording_section {
	uint64_t offset;
	uint64_t size;
};

struct recording_header {
	char magic[8];
	uint64_t size;
	uint64_t attribute_size;
	struct recording_section attributes;
	struct recording_section data; /* the records; followed by a section for each feature */
	struct recording_section event_types;
	uint64_t features[4]; /* a bit for each feature that the file has */
};

/* Set the first four fields, and zero the others. */
struct recording {
	const char *name; /* for messages */
	uint8_t *bytes;
	size_t size;
	struct dump_store *store;

	struct recording_header header;
	struct cursor records;
	/* What perf put after the path in a mapping's record. The new markers end with the same. */
	struct cursor sample_ids;
};

/* Tells the store of each fork and each jitdump, and disables the jitdumps' markers. */
int recording_scan(struct recording *recording, struct error *error);
/*
 * Call this after dump_store_gather(). It moves the arenas' mappings in place. It also fills `tail`
 * with the new markers and the features, which the caller must write to the file at `records.end`.
 */
int recording_edit(struct recording *recording, struct buffer *tail, struct error *error);
