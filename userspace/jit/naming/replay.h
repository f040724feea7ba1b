/*
 * Follows the address space of each process through a recording, to tell which function was at an
 * address when it was sampled.
 *
 * A fork copies the parent's space, and an exec starts an empty one. The functions of each kind of
 * source enter a table of their own as their times come, and replace those that they overlap.
 */
#pragma once

#include "jit/naming/functions.h"
#include "jit/naming/tally.h"

struct space {
	uint32_t pid;
	uint64_t birth_ns;
	size_t thread_count;
	bool has_generated_code;  /* or room for it */
	struct range_table areas; /* struct area */
	struct range_table live[SOURCE_KINDS];
	size_t next_function[SOURCE_KINDS];
	/* What perf has been told is mapped, and still believes: functions, and images' tables. */
	struct range_table told;
	struct process_tally tally;
	UT_hash_handle hh;
};

/* Set the first fields, and zero `table`. */
struct replay {
	const struct overview *overview;
	struct functions *functions;
	/* Is given each space just before its end. May be NULL. Returns 0 or -ENOMEM. */
	int (*handle_end)(void *context, struct space *space);
	void *context;
	struct space *table;
};

/* Frees the spaces that are left, with no call of `handle_end`. */
void replay_deinit(struct replay *replay);

/* These return 0 or -ENOMEM. Give the records oldest first. */
int replay_apply(struct replay *replay, const struct perf_record *record, uint64_t time_ns);
int replay_end_all(struct replay *replay);

/* The space as it is at this time, which never goes back. NULL when out of memory. */
struct space *replay_get(struct replay *replay, uint32_t pid, uint64_t time_ns);
/* The space of a process that has been seen, or NULL. */
struct space *replay_find(const struct replay *replay, uint32_t pid);

struct resolution {
	const struct area *area;	/* may be NULL */
	struct code_function *function; /* NULL if no source has a name for the address */
	struct code_function *twin;	/* the same function in another source, or NULL */
	bool is_doubtful;		/* an earlier function may still have been there */
};

struct resolution space_resolve(const struct space *space, uint64_t address, uint64_t time_ns);
