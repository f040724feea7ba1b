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
#include <sys/stat.h>
#include <time.h>

#include "base/error.h"
#include "base/hash.h"
#include "jit/store/programs.h"

#define STORE_SUFFIX ".jit"
#define STORE_MAP_FORMAT "/tmp/perf-%u.map"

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

enum source_state {
	SOURCE_EXPECTED, /* only its path is known */
	SOURCE_HELD,	 /* it is open */
	SOURCE_SETTLED,	 /* it is in the store, or has been left out */
};

struct code_source {
	enum source_kind kind;
	enum source_state state;
	uint32_t pid; /* of its writer as in the recording, which differs in a pid namespace */
	char *origin; /* the path that its writer used */
	char *path;   /* in the store; NULL until it is gathered, or if it was left out */
	uint32_t inner_pid; /* as that process knows itself; 0 when not known */
	struct held_file file;
	/* Of the writer's file, once that has been opened. */
	uint64_t device;
	uint64_t inode;
	uint64_t size;	  /* of the copy in the store */
	bool has_ended;	  /* its process is known to have */
	bool is_borrowed; /* the file is another's than the process's, so it is never removed */
	int64_t clock_offset_ns; /* by which a jitdump's times are ahead, in a time namespace */
	/*
	 * Not 0 if the writer is an ancestor, from which the process parted at this time, before
	 * the recording. What the ancestor compiled afterwards is not in the process.
	 */
	uint64_t fork_ns;
	bool is_undated; /* such a map has grown since the fork, by lines that cannot be told apart
			  */
	/* For a perf map: a time when its process lived, which tells apart the users of one pid. */
	uint64_t alive_ns;
	struct map_checkpoint *checkpoints; /* oldest first */
	size_t checkpoint_count;
	size_t checkpoint_capacity;
	uint64_t looked_ns; /* when the last checkpoint was last seen to hold; or 0 */
	bool is_used;	    /* it named a sample */
	bool is_cut;	    /* it ends within a record or a line, as after a kill */
	char *key;
	UT_hash_handle hh;
};

/* Set the first four fields, and zero the rest. */
struct store {
	bool is_attached; /* the processes are not profkeep's, so none of their files is removed */
	uid_t user_id;	  /* who runs the command */
	/* May be NULL. Is told of each jitdump and perf map as soon as it is held. */
	void (*handle_source)(void *context, struct code_source *source);
	void *context;

	char *root;	   /* FILE.jit, as an absolute path */
	char *directory;   /* of this recording */
	uint64_t start_ns; /* a perf map that was last written before this is another process's */
	struct code_source *sources;
	size_t file_count;
	bool has_other_mounts; /* a process that outlives the recording is in another namespace */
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
/* Adds a source that is open, and takes over `fd`. NULL if that is negative, or out of memory. */
struct code_source *store_hold(struct store *store, enum source_kind kind, uint32_t pid,
			       const char *origin, int fd);
/* Makes store_expect() give nothing for this source. False if the store knew of it already. */
bool store_rule_out(struct store *store, enum source_kind kind, uint32_t pid, const char *origin);

bool code_source_is_file(const struct code_source *source, const struct stat *status);
/* Notes the size of a held perf map, if that has changed. False if the file has been deleted. */
bool code_source_checkpoint(struct code_source *source);
/* When a file was last written, at the latest, on a clock that starts at the boot. */
int64_t store_file_time_ns(const struct stat *status, clockid_t clock);

/* The rest is in gather.c. */

/* Whether the source's process has. */
bool code_source_has_ended(const struct code_source *source);

/*
 * Brings the sources in. The jitdump of a process that profkeep started, and that has ended, is
 * moved; any other source is copied. One that cannot be had is left out with a message, unless it
 * is a perf map that is missing or stale.
 */
void store_gather(struct store *store);
/* The same at once for one source, whose process has ended. */
void store_settle(struct store *store, struct code_source *source);
/*
 * Removes the name that the writer gave a source. Does nothing unless that name leads to the file
 * on the host, and the command wrote the file during this recording.
 */
void store_remove_origin(const struct store *store, const struct code_source *source);
/* The same for a held jitdump that is still being written. It is gathered all the same. */
void store_take_dump(struct store *store, struct code_source *source);
