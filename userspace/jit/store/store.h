/*
 * The store is the directory FILE.jit, which holds what the recording FILE refers to. Each
 * recording gets a new directory in it, so that a copy of an earlier recording keeps its names:
 *
 *   FILE.jit/20261231-095030-XXXXXX/jitted-PID-N.so     the generated code that was sampled
 *                                  /N-jit-PID.dump      the sources of its names
 *                                  /N-perf-PID.map
 *   FILE.jit/programs/                                  see programs/program_copy.h
 *
 * A source is a jitdump or a perf map. No recording refers to a source, so the jitdumps, which can
 * be large, are kept only for the latest recording.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/hash.h"
#include "jit/store/programs.h"

#define STORE_SUFFIX ".jit"

enum source_kind {
	SOURCE_DUMP,  /* a jitdump that a JIT wrote */
	SOURCE_PROBE, /* a jitdump that the agent wrote, from what a JIT told gdb */
	SOURCE_MAP,
	SOURCE_KINDS
};

/* A perf map has no times. Its lines are dated by how long the file was at some moments. */
struct map_checkpoint {
	uint64_t time_ns;
	uint64_t size;
};

struct code_source {
	enum source_kind kind;
	uint32_t pid; /* of its writer as in the recording, which differs in a pid namespace */
	char *origin; /* the path that its writer used */
	char *path;   /* in the store; NULL until it is gathered, or if it was left out */
	/* For a perf map: a time when its process lived, which tells apart the users of one pid. */
	uint64_t alive_ns;
	struct map_checkpoint *checkpoints; /* oldest first */
	size_t checkpoint_count;
	bool is_used; /* it named a sample */
	bool is_cut;  /* a jitdump that ends within a record, as after a kill */
	char *key;
	UT_hash_handle hh;
};

/* Start it zeroed. */
struct store {
	char *root;	   /* FILE.jit, as an absolute path */
	char *directory;   /* of this recording */
	uint64_t start_ns; /* a perf map that was last written before this is another process's */
	struct code_source *sources;
	struct held_programs programs;
	struct held_files held; /* all that is kept open for the recording */
};

/* Creates the directories for the recording `output`. Call store_deinit() after a failure too. */
int store_init(struct store *store, const char *output, struct error *error);
/* Removes the sources that were not used, and each directory that is then empty. */
void store_deinit(struct store *store);

/* Adds a source for store_gather(), or returns the one that is there. NULL when out of memory. */
struct code_source *store_expect(struct store *store, enum source_kind kind, uint32_t pid,
				 const char *origin);
/*
 * Brings the sources in. The jitdump of a process that has ended is moved, and any other source is
 * copied. A source that cannot be had is left out, with a message if it is a jitdump.
 */
int store_gather(struct store *store, struct error *error);
