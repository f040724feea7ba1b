/*
 * The store is the directory beside a recording that holds its jitdumps. `perf inject` writes a
 * file for each function next to the dump, so dumps are moved here first, and repaired on the way.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "jit/forks.h"

struct stored_dump {
	char *source;	     /* where its writer put it */
	uint32_t writer_pid; /* as in the recording, which differs in a pid namespace */
	char *path;	     /* in the store; NULL if it was left out */
};

struct code_range {
	uint32_t pid;
	uint64_t start;
	uint64_t end;
};

struct dump_store {
	char *directory;    /* absolute */
	struct forks forks; /* of the recording; add them before dump_store_gather() */
	struct stored_dump *dumps;
	size_t count;
	size_t capacity;
	struct code_range *ranges; /* of all the code in the gathered dumps */
	size_t range_count;
	size_t range_capacity;
};

/* Creates the directory. An earlier run's files stay until dump_store_gather(). */
int dump_store_init(struct dump_store *store, const char *directory, struct error *error);
/* Removes the directory if it is empty. */
void dump_store_deinit(struct dump_store *store);

/* Adds a dump to the list that dump_store_gather() will move in. 0 or -ENOMEM. */
int dump_store_expect(struct dump_store *store, const char *path, uint32_t writer_pid);
/*
 * Moves the dumps in. Each gets a numbered directory, and the name jit-PID.dump with the agent's
 * pid. That is because perf accepts a marker (see profile.h) only if the pid in the name is that of
 * the process that mapped the file, and recording.c adds the new markers in the agent's name. A
 * dump that would make `perf inject` fail is left out, with a message.
 */
int dump_store_gather(struct dump_store *store, struct error *error);

/* Whether the gathered dumps put any of a process's code in this range. */
bool dump_store_has_code(const struct dump_store *store, uint32_t pid, uint64_t start,
			 uint64_t end);
