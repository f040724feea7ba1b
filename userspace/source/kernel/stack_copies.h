/*
 * Putting the parts of each stack back together. They come before the stack's record, mixed with
 * those from other CPUs, so a copy waits here for its record.
 */
#pragma once

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "bpf/records.h"
#include "source/stack/thread_stack.h"

/* What has arrived of one stack. */
struct stack_copy {
	uint32_t stream;
	uint64_t serial;
	uint32_t part_count;
	bool has_registers;
	struct registers registers;
	struct area_part *areas;
	size_t area_count, area_capacity;
	struct buffer bytes; /* of all runs, end to end */
	struct stack_run {
		struct extent extent;
		size_t offset; /* in `bytes` */
	} * runs;
	size_t run_count, run_capacity;
	bool has_missed; /* stack_copy_read() has failed */
	UT_hash_handle hh;
};

struct stack_copies {
	struct stack_copy *waiting; /* at most one for each stream */
};

void stack_copies_deinit(struct stack_copies *copies);

void stack_copies_add(struct stack_copies *copies, const struct part_head *head, size_t size);
/*
 * Returns the copy that belongs to a record, for the caller to destroy; or NULL. If memory ran out,
 * the copy has fewer parts than the record says.
 */
struct stack_copy *stack_copies_take(struct stack_copies *copies,
				     const struct stack_record *record);
void stack_copy_destroy(struct stack_copy *copy);
DEFINE_CLEANUP(struct stack_copy *, stack_copy_destroy)

/* The `read` of a struct thread_stack, with a copy as its context. */
bool stack_copy_read(void *context, uint64_t address, void *out, size_t size);
