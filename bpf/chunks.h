/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Copying a range of memory, one chunk at a time. A chunk that the process has touched is one of:
 *
 *   sent       its lines that are not zero go into the ring
 *   repeated   the agent has the same content already; see fingerprints.h
 *   summed     it is added to that of other processes; see sums.h
 */
#pragma once

#include "pages.h"
#include "sums.h"

#define MAX_RANGE_STEPS (1 << 23)
/* A few milliseconds. The kernel moves a batch of pages in much less, unless it is preempted. */
#define MAX_WAIT_STEPS (1 << 16)

/*
 * Lists the group's lines that are not zero. It has no branch, which would often be mispredicted.
 */
static long scan_group(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	const struct chunk_record *chunk = (void *)scratch->record;
	__u64 first = index % LINE_GROUPS * GROUP_LINES, count = scratch->kept_count, all = 0;
	const __u64 *line = chunk->lines[first];

#pragma unroll
	for (int i = 0; i < GROUP_LINES; i++, line += LINE_BYTES / 8) {
		__u64 bits = line[0] | line[1] | line[2] | line[3] | line[4] | line[5] | line[6] |
			     line[7];
		__u64 negated = -bits;

		OPAQUE(negated);
		scratch->kept_lines[count % CHUNK_LINES] = first + i;
		count += (bits | negated) >> 63;
		all |= bits;
	}
	scratch->kept_count = count;
	scratch->chunk_bits |= all;
	return 0;
}

/* Moves the kept line at `index` down to follow the earlier ones. */
static long keep_line(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct chunk_record *chunk = (void *)scratch->record;
	__u64 number = scratch->kept_lines[index % CHUNK_LINES] % CHUNK_LINES;
	const __u64 *line = chunk->lines[number];
	__u64 *kept = chunk->lines[index % CHUNK_LINES];

#pragma unroll
	for (int i = 0; i < LINE_BYTES / 8; i++)
		kept[i] = line[i];
	chunk->line_mask |= 1ULL << number;
	return 0;
}

/* Sends the run of repeated or summed chunks that has been gathered, if there is one. */
static __always_inline void end_run(struct hook_scratch *scratch)
{
	struct run_record *run = &scratch->run;

	if (run->count && !try_emit(run, sizeof(*run), RECORD_RUN))
		scratch->flags |= SNAPSHOT_DROPPED;
	run->count = 0;
}

/* Ends the run, unless it can go on with a chunk of this kind at this address. */
static __always_inline void extend_run(struct hook_scratch *scratch, __u64 address,
				       enum run_kind kind)
{
	struct run_record *run = &scratch->run;

	if (run->kind != kind || run->address + (__u64)run->count * CHUNK_BYTES != address)
		end_run(scratch);
	if (!run->count)
		*run = (struct run_record){RECORD_RUN, scratch->stream, address, 0, kind};
	run->count += kind != RUN_NONE;
}

/* Sends the chunk in scratch->record without its zero lines. False when there is no room. */
static __always_inline bool send_chunk(struct hook_scratch *scratch)
{
	struct chunk_record *chunk = (void *)scratch->record;

	__u64 lines = chunk->unreadable ? 0 : scratch->kept_count;

	if (!lines && !chunk->unreadable && !scratch->send_zeros)
		return true;
	if (lines == CHUNK_LINES)
		chunk->line_mask = ~0ULL;
	else
		bpf_loop(lines, keep_line, &scratch, 0);
	if (!try_emit(chunk, sizeof(*chunk) + lines * LINE_BYTES, RECORD_CHUNK))
		return false;
	if (chunk->is_fingerprinted)
		store_fingerprint(scratch->space, chunk->address, scratch->fingerprint);
	return true;
}

/* Repeats or sums the chunk in scratch->record if it can. Else scans it, and returns RUN_NONE. */
static __always_inline enum run_kind spare_chunk(struct hook_scratch *scratch, __u64 address)
{
	struct chunk_record *chunk = (void *)scratch->record;

	chunk->is_fingerprinted =
		scratch->uses_fingerprints &&
		(scratch->moment == MOMENT_BIRTH || scratch->moment == MOMENT_FORK_CALL ||
		 scratch->current.lacks_index);
	if (chunk->is_fingerprinted || scratch->stored_fingerprint) {
		take_fingerprint(scratch);
		if (scratch->fingerprint && scratch->fingerprint == scratch->stored_fingerprint)
			return RUN_REPEATED;
	}
	scratch->kept_count = scratch->chunk_bits = 0;
	bpf_loop(LINE_GROUPS, scan_group, &scratch, 0);
	if (scratch->summable.end && is_far_behind() && is_worth_summing(scratch, address) &&
	    add_to_sum(scratch, address))
		return RUN_SUMMED;
	return RUN_NONE;
}

/*
 * Copies the chunk at scratch->unread.start, and moves on. Returns 1 when the range has ended, or
 * the ring is full.
 */
__noinline int copy_chunk(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 1);
	struct chunk_record *chunk = (void *)scratch->record;
	__u64 address = scratch->unread.start;

	if (address >= scratch->unread.end)
		return 1;

	__u64 page = translate(scratch->page_table, address, direct_map, table_levels);
	bool is_clean = (page & (PAGE_PRESENT | PAGE_WRITTEN)) == PAGE_PRESENT;

	if (page & PAGE_UNTOUCHED) {
		scratch->unread.start = (address | UNTOUCHED_MASK(page)) + 1;
		return 0;
	}
	scratch->unread.start += CHUNK_BYTES;
	if (is_clean && scratch->skips_clean)
		return 0;
	scratch->stored_fingerprint =
		scratch->uses_fingerprints ? stored_fingerprint(scratch->space, address) : 0;
	/*
	 * The previous fork has write-protected the page, so it has probably not changed since. If
	 * it has, each child sends it.
	 */
	if (scratch->moment == MOMENT_FORK_CALL && scratch->stored_fingerprint &&
	    !(page & PAGE_WRITABLE))
		return 0;
	*chunk = (struct chunk_record){
		.type = RECORD_CHUNK, .stream = scratch->stream, .address = address};
	/* A read that fails is slow. */
	chunk->unreadable = (page == PAGE_ABSENT && scratch->waits_left) ||
			    !read_user(chunk->lines, CHUNK_BYTES, address);
	if (chunk->unreadable && scratch->waits_left) {
		scratch->waits_left--;
		scratch->unread.start = address;
		return 0;
	}

	enum run_kind kind = chunk->unreadable ? RUN_NONE : spare_chunk(scratch, address);

	extend_run(scratch, address, kind);
	if (kind != RUN_NONE || send_chunk(scratch))
		return 0;
	scratch->flags |= SNAPSHOT_DROPPED;
	return 1;
}

static long each_chunk(__u32 index, const __u32 *scratch_id)
{
	return stop_if(copy_chunk(*scratch_id));
}

/*
 * Compaction takes pages out of the page tables while it moves them, and a large module often has
 * such a page. So a snapshot that cannot be taken again looks at an unreadable page until it is
 * back. A page in swap would not come back.
 */
static __always_inline void allow_waiting(struct hook_scratch *scratch)
{
	bool has_spare_steps = scratch->unread.end - scratch->unread.start <
			       (__u64)(MAX_RANGE_STEPS - MAX_WAIT_STEPS) * CHUNK_BYTES;

	scratch->waits_left = 0;
	if (has_spare_steps && scratch->moment <= MOMENT_BIRTH &&
	    !(scratch->flags & SNAPSHOT_HAS_SWAPPED))
		scratch->waits_left = MAX_WAIT_STEPS;
}

/* Copies the chunks from `start` to `end`, as far as they overlap scratch->current.copied. */
static __always_inline void copy_chunks(__u32 scratch_id, struct hook_scratch *scratch, __u64 start,
					__u64 end)
{
	const struct extent *copied = &scratch->current.copied;

	scratch->unread = (struct extent){start, end};
	if (copied->start > start)
		scratch->unread.start = copied->start & ~(CHUNK_BYTES - 1ULL);
	if (copied->end < end)
		scratch->unread.end = copied->end;
	allow_waiting(scratch);
	bpf_loop(MAX_RANGE_STEPS, each_chunk, &scratch_id, 0);
	end_run(scratch);
}
