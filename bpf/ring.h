/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sending records to the agent.
 *
 * A hook cannot wait for room in the ring, and a ring that holds the worst burst would cost every
 * run its memory and the time to clear that. So a record that finds the ring full goes to the
 * backlog: a log of bytes, kept in cells that the kernel allocates only as they are needed.
 *
 * The agent must get the records in order. So once one record is in the backlog, all later ones
 * follow it there. When the agent has emptied the ring, it ends the backlog's round, and the hooks
 * go back to the ring. It reads that round after what the ring had before, and ahead of the rest.
 * struct backlog_state in maps.h has the layout; userspace/source/kernel/backlog.h is the reader.
 */
#pragma once

#include "state.h"

/* The most cells that one record and its header can touch. */
#define MAX_RECORD_CELLS ((8 + MAX_RECORD_BYTES) / CELL_BYTES + 2)

/* Set by the agent before loading. */
const volatile __u64 max_backlog_bytes;
const volatile bool allocates_late; /* see preallocate_maps() in tracer.c */

struct backlog_state backlog;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* The key is a round's first position plus the cell's number. The agent sets the limit. */
HASH(cells, __u64, struct cell, 1);

/*
 * What the verifier must find behind the address of a record: it cannot tell that a piece of the
 * record ends where the record does. So each record is built in the scratch space.
 */
struct record_room {
	__u8 bytes[MAX_RECORD_BYTES + CELL_BYTES];
};

static __always_inline __u64 backlog_tail(void)
{
	return *(volatile __u64 *)&backlog.tail;
}

/* How far the agent is behind, apart from the ring: the bytes that wait in any kind of memory. */
static __always_inline __u64 backlog_bytes(void)
{
	return (backlog_tail() & ROUND_OFFSET_MASK) + backlog.waiting_bytes;
}

/* What a record takes of the backlog, with its header. */
static __always_inline __u64 room_for(__u64 size)
{
	return 8 + ((size + 7) & ~7ULL);
}

/*
 * NULL when the kernel has no memory at hand, and the reserve is used up too; see
 * userspace/source/kernel/reserve.h. Another CPU may be making the same cell.
 */
static __always_inline struct cell *get_cell(__u64 *key)
{
	struct cell *cell = bpf_map_lookup_elem(&cells, key);

	if (cell)
		return cell;
	if ((int)bpf_map_update_elem(&cells, key, &empty_page, BPF_NOEXIST) < 0 &&
	    backlog.cell_reserve.taken < backlog.cell_reserve.made) {
		/* The key's place serves for both, since the stack has no room to spare. */
		__u64 own = *key;

		*key = FIRST_RESERVE_KEY + __sync_fetch_and_add(&backlog.cell_reserve.taken, 1);
		bpf_map_delete_elem(&cells, key);
		*key = own;
		bpf_map_update_elem(&cells, key, &empty_page, BPF_NOEXIST);
	}
	return bpf_map_lookup_elem(&cells, key);
}

/*
 * Writes a record at the position that has been reserved for it. If its first cell cannot be had,
 * its place stays zeros, which the agent skips. If a later one cannot, its header says so.
 */
static __always_inline bool write_to_backlog(const struct record_room *record, __u64 size,
					     __u64 position)
{
	__u64 offset = position & ROUND_OFFSET_MASK;
	__u64 key = position - offset + offset / CELL_BYTES;
	__u64 start = offset % CELL_BYTES, written = 0;
	struct cell *cell = get_cell(&key);
	struct bpf_dynptr bytes;

	OPAQUE(start);
	if (!cell || start > CELL_BYTES - 8)
		return false;

	__u64 *header = (__u64 *)(cell->bytes + start);

	*header = size | BACKLOG_IS_BROKEN;
	start += 8;
#pragma unroll
	for (int i = 0; i < MAX_RECORD_CELLS; i++) {
		__u64 piece = CELL_BYTES - start;

		if (piece > size - written)
			piece = size - written;
		OPAQUE(piece);
		OPAQUE(written);
		if (!cell || piece > CELL_BYTES || written > MAX_RECORD_BYTES)
			return false;
		/* Linux 6.1 refuses to set up a dynptr over another. */
		bytes = (struct bpf_dynptr){0};
		bpf_dynptr_from_mem(cell, sizeof(*cell), 0, &bytes);
		if (bpf_dynptr_write(&bytes, start, (void *)record->bytes + written, piece, 0))
			return false;
		written += piece;
		if (written == size) {
			*header = size;
			return true;
		}
		start = 0;
		key++;
		cell = get_cell(&key);
	}
	return false;
}

/*
 * The agent looks at the ring often enough by itself, and is woken only at each eighth that fills.
 */
static __always_inline __u64 wakeup_for(__u64 size)
{
	__u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	__u64 eighth = bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 8;

	return (used + size + 16) / eighth != used / eighth ? BPF_RB_FORCE_WAKEUP
							    : BPF_RB_NO_WAKEUP;
}

/*
 * Sends a record, unless it needs the backlog and that has `limit` bytes. Returns whether it did.
 * This function calls no other, since it is the last of the 8 frames that a hook may have.
 */
__noinline int send_record(struct record_room *record, __u64 size, __u64 limit, __u32 is_urgent)
{
	if (!record || size > MAX_RECORD_BYTES)
		return false;
	if (!(backlog_tail() & ROUND_OFFSET_MASK) &&
	    !bpf_ringbuf_output(&ring, record, size,
				is_urgent ? BPF_RB_FORCE_WAKEUP : wakeup_for(size)))
		return true;
	if (backlog_bytes() >= limit)
		return false;

	__u64 position = __sync_fetch_and_add(&backlog.tail, room_for(size));

	/* An empty record wakes the agent. If even that finds no room, the agent is awake. */
	if (!(position & ROUND_OFFSET_MASK))
		bpf_ringbuf_output(&ring, record, 0, BPF_RB_FORCE_WAKEUP);

	bool is_written = write_to_backlog(record, size, position);

	/* Computing the room anew spares a place on the stack, of which a hook has very few. */
	OPAQUE(size);

	/* Using the result makes this a barrier. It pairs with backlog_end_round(). */
	__u64 finished = __sync_fetch_and_add(&backlog.finished_bytes[position >> ROUND_SHIFT & 1],
					      room_for(size));

	OPAQUE(finished);
	return is_written;
}

/*
 * Sends a record that lies in the scratch space, or returns false. The last eighth of the backlog
 * is kept for the records that tell what the rest lacks. A new file wakes the agent, since it may
 * soon be gone.
 */
static __always_inline bool try_emit(void *record, __u64 size, enum record_type type)
{
	return send_record(record, size,
			   type == RECORD_CHUNK ? max_backlog_bytes / 8 * 7 : max_backlog_bytes,
			   type == RECORD_FILE);
}

/* As try_emit(), but a record that finds no room is counted, as a loss. */
static __always_inline bool emit(void *record, __u64 size, enum record_type type)
{
	if (try_emit(record, size, type))
		return true;
	__sync_fetch_and_add(&drops.records, 1);
	return false;
}

/*
 * As try_emit(), for a record that the agent can often do without. It must not take the room of
 * counters, so it gets only some quarters of the backlog; or half of the ring, where the backlog
 * hardly works.
 */
static __always_inline bool emit_if_roomy(void *record, __u64 size, __u64 quarters)
{
	if (allocates_late && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
				      bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2)
		return false;
	return send_record(record, size, max_backlog_bytes / 4 * quarters, false);
}
