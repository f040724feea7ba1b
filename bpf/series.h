/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A short form for the snapshots of a plain dump.
 *
 * libgcov dumps a module's objects in one loop, and a snapshot is due as it opens and as it closes
 * each object's file. An ordinary snapshot is several records, with whole chunks, the stack and the
 * working directory. For hundreds of objects that would cost more than the dump itself.
 *
 * So an ordinary snapshot at an opening starts a series. A later opening belongs to the series if
 * it is another turn of the same loop: the thread, its stack pointer and working directory, the
 * module and its flags are all the same, and no other thread or signal handler has run. A closing
 * belongs to it if the file was written whole. Such a snapshot is sent as a series record, which
 * has little more than the part's bytes. The agent makes an ordinary snapshot of that again, and
 * judges it like any other; see userspace/source/kernel/series.h.
 *
 * Anything else takes an ordinary snapshot, as does a part that cannot be read or sent here.
 */
#pragma once

#include "circumstances.h"
#include "parts.h"

/* Past this size it pays to leave out each line of zeros, as an ordinary snapshot does. */
#define MAX_SERIES_BYTES (1 << 20)
#define MAX_PIECES (1 << 16)
#define PIECE_BYTES CHUNK_BYTES
#define BLOCK_BYTES 256
_Static_assert(sizeof(struct series_record) + PIECE_BYTES + MAX_PATH_BYTES <= MAX_RECORD_BYTES,
	       "the last piece has a path");

/* Widens scratch->nonzero, which holds offsets in the record's words, to a block with counts. */
static long scan_block(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	const struct series_record *record = (void *)scratch->record;
	__u64 offset = index * BLOCK_BYTES & (PIECE_BYTES - BLOCK_BYTES), any = 0;

#pragma unroll
	for (int i = 0; i < BLOCK_BYTES / 8; i++)
		any |= record->words[offset / 8 + i];
	if (!any)
		return 0;
	if (!scratch->nonzero.end)
		scratch->nonzero.start = offset;
	scratch->nonzero.end = offset + BLOCK_BYTES;
	return 0;
}

/* Reads the bytes that the record names into it. */
static __always_inline bool fill_piece(struct series_record *record)
{
	__u64 size = record->size;

	OPAQUE(size);
	return size <= PIECE_BYTES &&
	       !bpf_probe_read_user(record->words, size, (void *)record->address);
}

/* Reads the next piece of scratch->unsent into the record. False when a page is not to be had. */
static __always_inline bool read_piece(struct hook_scratch *scratch, struct series_record *record)
{
	__u64 address = scratch->unsent.start, left = scratch->unsent.end - address;
	__u64 in_chunk = CHUNK_BYTES - address % CHUNK_BYTES;

	record->address = address;
	record->size = left < PIECE_BYTES ? left : PIECE_BYTES;
	if (fill_piece(record)) {
		scratch->unsent.start += record->size;
		return true;
	}
	/* One of the program's own arrays may lie among the counters, with untouched pages. */
	record->size = left < in_chunk ? left : in_chunk;
	scratch->unsent.start += record->size;
	if (!is_untouched(address))
		return fill_piece(record);
	record->size = 0;
	return true;
}

/* Cuts the zeros off both ends of the record's bytes. */
static __always_inline bool trim_piece(struct hook_scratch *scratch, struct series_record *record)
{
	const __u64 *first = record->words;
	const __u64 *last = &record->words[(record->size / 8 - 4) & (PIECE_BYTES / 8 - 1)];

	/* This is usual at a closing, when the file's counts have been added in. */
	if ((first[0] | first[1] | first[2] | first[3]) && (last[0] | last[1] | last[2] | last[3]))
		return true;
	scratch->nonzero = (struct extent){0};
	bpf_loop((record->size + BLOCK_BYTES - 1) / BLOCK_BYTES, scan_block, &scratch, 0);
	if (scratch->nonzero.end < record->size)
		record->size = scratch->nonzero.end;
	record->address += scratch->nonzero.start;
	record->size -= scratch->nonzero.start;
	return !scratch->nonzero.start || fill_piece(record);
}

/* Sends the next piece of the parts in scratch->holder. Returns 1 to stop. */
__noinline int send_piece(void)
{
	GET_SCRATCH(SCRATCH_CALL, 1);
	struct series_record *record = (void *)scratch->record;
	const struct holder *holder = &scratch->holder;
	bool is_opening = record->moment == MOMENT_DUMP_BEGIN;

	if (scratch->unsent.start == scratch->unsent.end &&
	    scratch->next_span < holder->entry.span_count) {
		if (!look_up_part_again(scratch, holder->index, ++scratch->next_span,
					holder->deleted_parts))
			return 1;
		scratch->unsent.start = holder->bias + scratch->entry.extent.start;
		scratch->unsent.end = holder->bias + scratch->entry.extent.end;
	}
	if (!read_piece(scratch, record) || !trim_piece(scratch, record))
		return 1;
	record->is_last = scratch->unsent.start == scratch->unsent.end &&
			  scratch->next_span == holder->entry.span_count;
	if (!record->is_last && !record->size)
		return 0;

	__u64 size = record->size;

	OPAQUE(size);
	if (size > PIECE_BYTES)
		return 1;
	if (record->is_last && is_opening) {
		long path_bytes =
			bpf_probe_read_user_str((char *)record->words + size, MAX_PATH_BYTES,
						(void *)scratch->path_address);

		OPAQUE(path_bytes);
		if (path_bytes <= 0 || path_bytes > MAX_PATH_BYTES)
			return 1;
		size += path_bytes;
	}
	if (!try_emit(record, sizeof(*record) + size, RECORD_CHUNK))
		return 1;
	scratch->is_sent = record->is_last;
	return record->is_last;
}

static long each_piece(__u32 index, void *context)
{
	return stop_if(send_piece());
}

/*
 * Sends the parts in scratch->holder as a snapshot of the series, at scratch->moment. Returns
 * whether that worked. The agent drops the pieces of a snapshot that is left unfinished.
 */
static __always_inline bool send_in_series(struct hook_scratch *scratch, const struct space *space,
					   __u64 id)
{
	struct series_record *record = (void *)scratch->record;
	const struct holder *holder = &scratch->holder;

	if (holder->entry.bytes > MAX_SERIES_BYTES)
		return false;
	record->type = RECORD_SERIES;
	record->moment = scratch->moment;
	record->space = scratch->space;
	record->series = id;
	record->dump_flags = holder->dump_flags;
	record->serial = scratch->serial = next_id();
	record->flags = space->flags;
	record->copied.start = holder->bias + holder->entry.extent.start;
	record->copied.end = holder->bias + holder->entry.extent.end;
	record->dump = space->dump;
	scratch->unsent = record->copied;
	if (holder->entry.span_count == 1)
		scratch->next_span = 1;
	else
		scratch->next_span = scratch->unsent.start = scratch->unsent.end = 0;
	scratch->is_sent = false;
	bpf_loop(MAX_PIECES, each_piece, NULL, 0);
	return scratch->is_sent;
}

/* Whether the series is this thread's, and the thread has had the memory to itself since. */
static __always_inline bool is_undisturbed(struct task_struct *task, const struct space *space,
					   __u64 activity)
{
	return space->series.thread == (__u32)task->pid && space->series.activity == activity &&
	       !is_reaped(task->mm);
}

/* Whether an opening looks like the next turn of the series' loop. */
static __always_inline bool is_next_turn(const struct hook_scratch *scratch,
					 struct task_struct *task, const struct space *space)
{
	const struct series *series = &space->series;

	return !space->dump.thread && scratch->caller == series->caller &&
	       registers_of(task)->sp == series->stack_pointer &&
	       (__u64)task->fs->pwd.dentry == series->directory;
}

static __always_inline bool is_same_module(const struct holder *a, const struct holder *b)
{
	return a->bias == b->bias && a->index == b->index && a->dump_flags == b->dump_flags;
}

static __always_inline bool is_written_whole(const struct dump *dump)
{
	struct file *file = (void *)dump->file;

	return (dump->flags & (DUMP_WRITTEN | DUMP_WRITE_FAILED)) == DUMP_WRITTEN &&
	       (__u64)BPF_CORE_READ(file, f_pos) == dump->position;
}

/* Call after an ordinary snapshot at an opening, which has copied scratch->holder alone. */
static __always_inline void start_series(const struct hook_scratch *scratch,
					 struct task_struct *task, struct space *space,
					 __u64 activity)
{
	struct series *series = &space->series;

	series->activity = activity;
	series->caller = scratch->caller;
	series->stack_pointer = registers_of(task)->sp;
	series->directory = (__u64)task->fs->pwd.dentry;
	series->holder = scratch->holder;
	series->thread = task->pid;
	series->id = scratch->serial;
}
