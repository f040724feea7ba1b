/*
 * Reading an object's description from its writeout function.
 *
 * With --coverage, clang gives each object a constructor that registers two functions with clang's
 * runtime. One zeroes the object's counters. The other, the writeout function, writes its .gcda
 * file by these calls:
 *
 *   start_file(path, version, stamp)
 *   emit_function(index, checksum, stamp)     for each function, from index 0 on
 *   emit_arcs(count, counters)                likewise
 *   summary_info()
 *   end_file()
 *
 * A stripped file has no names, so the calls are known by their order and their arguments. The
 * runtime shares a module's counters only if this file can read every object. So clang's runtime
 * stays in charge of any module that the agent could not read.
 */
#pragma once

#include "../release.h"
#include "walk.h"

/* ThreadSanitizer, -pg and the like add a call at each end of a function. */
#define WRITEOUT_MAX_OTHER_CALLS 2
#define WRITEOUT_CLOSING_CALLS 2

struct writeout {
	struct walk walk;
	uint64_t path; /* the address of the .gcda file's name */
	uint32_t version, stamp;
	uint32_t function_count; /* read so far */
};

struct writeout_function {
	uint32_t index, checksum;
	uint32_t counter_count;
	uint64_t counters;
};

static inline bool writeout_knows(const struct walk_call *call, size_t argument_count)
{
	for (size_t i = 0; i < argument_count; i++)
		if (!call->arguments[i].is_known)
			return false;
	return true;
}

/* Reads up to the call of start_file(). False if the function makes no such call. */
static inline bool writeout_begin(struct writeout *writeout, walk_reader *read, void *context,
				  uint64_t function)
{
	struct walk_call call;

	walk_start(&writeout->walk, read, context, function);
	for (int i = 0; i <= WRITEOUT_MAX_OTHER_CALLS; i++) {
		if (walk_on(&writeout->walk, &call) != WALK_CALLS)
			break;
		if (writeout_knows(&call, 3)) {
			writeout->path = call.arguments[0].bits;
			writeout->version = call.arguments[1].bits;
			writeout->stamp = call.arguments[2].bits;
			writeout->function_count = 0;
			return true;
		}
	}
	return false;
}

/* Reads on from the first call that is not for a function. True if the usual end follows. */
static inline bool writeout_ends(struct writeout *writeout)
{
	struct walk_call call;

	for (int calls = 1; calls <= WRITEOUT_CLOSING_CALLS + 1; calls++) {
		enum walk_event event = walk_on(&writeout->walk, &call);

		if (event != WALK_CALLS)
			return event == WALK_RETURNS && calls >= WRITEOUT_CLOSING_CALLS;
	}
	return false;
}

/* 1 with the next function, 0 after the last, or -1 when the code is not understood. */
static inline int writeout_next(struct writeout *writeout, struct writeout_function *function)
{
	struct walk_call call;

	if (walk_on(&writeout->walk, &call) != WALK_CALLS)
		return -1;
	if (!writeout_knows(&call, 3))
		return writeout_ends(writeout) ? 0 : -1;
	function->index = call.arguments[0].bits;
	function->checksum = call.arguments[1].bits;
	if (function->index != writeout->function_count ||
	    (uint32_t)call.arguments[2].bits != writeout->stamp ||
	    walk_on(&writeout->walk, &call) != WALK_CALLS || !writeout_knows(&call, 2))
		return -1;
	function->counter_count = call.arguments[0].bits;
	function->counters = call.arguments[1].bits;
	writeout->function_count++;
	return 1;
}
