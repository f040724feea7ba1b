/*
 * Reading the backlog, where BPF puts the records that find the ring full. bpf/ring.h explains it.
 *
 * Any thread may end a round, but only one at a time. Only the thread that uses `tables` may read.
 */
#pragma once

#include <stdbool.h>

#include "source/kernel/tables.h"

typedef void record_handler(void *context, const void *record, size_t size);

struct backlog {
	struct backlog_state *state; /* in memory that is shared with BPF */
	const struct tables *tables;
	uint64_t max_bytes;
	bool allocates_late; /* a hook gets only a few cells, however much memory is free */
};

/* The round that is under way, and how many bytes it has. */
uint64_t backlog_tail(const struct backlog *backlog);

static inline bool backlog_round_is_empty(uint64_t tail)
{
	return !(tail & ROUND_OFFSET_MASK);
}

/*
 * Sends the hooks back to the ring, and waits for those that are still writing. Returns false if
 * the round has grown since `tail`, and so goes on. Read `tail` before emptying the ring.
 */
bool backlog_end_round(const struct backlog *backlog, uint64_t tail);
/*
 * Hands over the records of a round that ended at `tail`, and frees its cells. Returns 0, or a
 * negative errno when some records could not be read.
 */
int backlog_read_round(const struct backlog *backlog, uint64_t tail, record_handler *handler,
		       void *context);

/* Tells BPF of bytes that have begun to wait in the agent's memory, or with a minus, have ended. */
void backlog_count_waiting(const struct backlog *backlog, int64_t bytes);
/* Whether the hooks can expect to get the cells that they ask for. They cannot reclaim memory. */
bool backlog_is_dependable(const struct backlog *backlog);
