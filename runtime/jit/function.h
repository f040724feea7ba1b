/* The library's own copy of a registered function. */
#pragma once

#include <profkeep/jit.h>

#include "frame.h"
#include "pool.h"

/* The parts that most functions lack. */
struct jit_details {
	struct profkeep_jit_line *lines; /* in a run of one file, all have the same pointer */
	size_t line_count;
	struct jit_frame frame;
	int32_t table_gap;	 /* bytes between the code and its unwind table; see layout.h */
	struct jit_image *image; /* its entry in gdb's list, or NULL */
	/* For an object, which has no code of its own: its functions. */
	profkeep_jit_handle *members;
	size_t member_count;
};

struct jit_function {
	uint64_t address;
	uint32_t size;	 /* 0 for an object */
	uint32_t serial; /* half of its handle */
	uint64_t order;	 /* of two functions at one address, the higher came later */
	/* Where its bytes are in the jitdump, which is also its code index there; or 0. */
	uint64_t dump_offset;
	struct jit_details *details;
	uint32_t name_length;
	char name[];
};

/* Copies a structure that starts with its size, from a caller older or newer than the library. */
int jit_copy_struct(void *out, size_t size, const void *in);

/* Checks and copies a description. `needs_details` is for a function that gdb will be told of. */
int jit_function_create(struct jit_pool *pool, const struct profkeep_jit_function *from,
			bool needs_details, struct jit_function **out);
void jit_function_destroy(struct jit_pool *pool, struct jit_function *function);

static inline bool jit_function_has_lines(const struct jit_function *function)
{
	return function->details && function->details->line_count;
}

static inline bool jit_function_has_frame(const struct jit_function *function)
{
	return function->details && function->details->frame.version;
}
