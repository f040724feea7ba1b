/* The library's own copy of a registered function. */
#pragma once

#include <profkeep/jit.h>

#include "frame.h"
#include "pool.h"

/* The parts that most functions lack. */
struct jit_details {
	struct profkeep_jit_line *lines; /* consecutive lines of one file share its pointer */
	size_t line_count;
	struct profkeep_jit_inline *inlines;
	size_t inline_count;
	struct jit_frame frame;
	int32_t table_gap;	 /* bytes between the code and its unwind table; see layout.h */
	struct jit_image *image; /* its entry in gdb's list, or NULL */
	/* Only for an ELF object, which has no code of its own: the handles of its functions. */
	profkeep_jit_handle *members;
	size_t member_count;
};

struct jit_function {
	uint64_t address;
	uint32_t size;	 /* 0 for an object */
	uint32_t serial; /* the upper half of its handle; see handles.h */
	uint64_t order;	 /* rises with each registration or move, so the higher is newer */
	/*
	 * The offset of its code in the jitdump, or 0 if it is not there. The offset is unique, so
	 * it also serves as the function's code index in that file.
	 */
	uint64_t dump_offset;
	struct jit_details *details;
	uint32_t name_length;
	char name[];
};

/*
 * Copies a caller's structure that starts with its own size, which may be from an older or a newer
 * header. Fields that the caller lacks become 0. -ENOTSUP if the caller has set a field that the
 * library does not know.
 */
int jit_copy_struct(void *out, size_t size, const void *in);

/*
 * Checks and copies a description. With `needs_details`, the copy has `details` even if it has no
 * lines and no unwind table. A function that goes into gdb's list needs that.
 */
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
