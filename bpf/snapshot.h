/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Copying the current address space's counters into the ring. */
#pragma once

#include "circumstances.h"

#define LARGE_DATA_BYTES (1 << 20)
#define MAX_REGION_CHUNKS (1 << 20)

static __always_inline bool is_zero(const __u64 *line)
{
	return !(line[0] | line[1] | line[2] | line[3] | line[4] | line[5] | line[6] | line[7]);
}

/* Once a stock runtime has added its file in, there are few zeros to leave out. */
static __always_inline bool looks_dense(const struct chunk_record *chunk)
{
#pragma unroll
	for (int i = 0; i < CHUNK_LINES; i += 9)
		if (is_zero(chunk->lines[i]))
			return false;
	return true;
}

/* Moves a line that is not zero down to the end of those kept so far. */
static long keep_line(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	struct chunk_record *chunk = (void *)desk->record;
	const __u64 *line = chunk->lines[index & (CHUNK_LINES - 1)];

	if (!is_zero(line)) {
		__u64 *kept = chunk->lines[desk->used++ & (CHUNK_LINES - 1)];

#pragma unroll
		for (int i = 0; i < LINE_BYTES / 8; i++)
			kept[i] = line[i];
		chunk->line_mask |= 1ULL << (index & (CHUNK_LINES - 1));
	}
	return 0;
}

/* Returns 1 when there is no point in going on. */
__noinline int copy_chunk(__u32 desk_id, __u32 index)
{
	OPEN_DESK(desk_id, 1);
	struct chunk_record *chunk = (void *)desk->record;
	__u64 address = desk->first_chunk + (__u64)index * CHUNK_BYTES;

	if (address + CHUNK_BYTES <= desk->current.copied.start)
		return 0;
	if (address >= desk->current.copied.end)
		return 1;

	__u64 page = direct_map ? translate(desk->page_table, address, direct_map, table_levels)
				: PAGE_ABSENT;

	if (page == PAGE_NONE || (page == PAGE_CLEAN && desk->skips_clean))
		return 0;
	*chunk = (struct chunk_record){
		.type = RECORD_CHUNK, .stream = desk->stream, .address = address};
	desk->used = 0;
	if (bpf_probe_read_user(chunk->lines, CHUNK_BYTES, (void *)address) == 0) {
		if (looks_dense(chunk)) {
			desk->used = CHUNK_LINES;
			chunk->line_mask = ~0ULL;
		} else {
			bpf_loop(CHUNK_LINES, keep_line, &desk, 0);
		}
		if (!desk->used && !desk->send_zeros)
			return 0;
	} else if (direct_map || desk->flags & SNAPSHOT_HAS_SWAPPED) {
		chunk->unreadable = true;
	} else {
		return 0;
	}

	__u64 lines = desk->used;

	if (lines <= CHUNK_LINES &&
	    try_emit(chunk, sizeof(*chunk) + lines * LINE_BYTES, RECORD_CHUNK))
		return 0;
	desk->flags |= SNAPSHOT_DROPPED;
	return 1;
}

static long each_chunk(__u32 index, const __u32 *desk_id)
{
	return copy_chunk(*desk_id, index) != 0;
}

/*
 * Until the agent has read a file, any of its writable memory may be counters.
 * Inline, because Linux 6.12 allows 8 frames from a hook down, callbacks included.
 */
static __always_inline int copy_range(__u32 desk_id, __u32 index)
{
	OPEN_DESK(desk_id, 1);
	const struct verdict *verdict = bpf_map_lookup_elem(&verdicts, &desk->current.mapping.file);
	__u32 count = MAX_FIRST_SIGHT_BYTES / CHUNK_BYTES;

	if (!desk->wanted_modules) {
		if (index)
			return 1;
		desk->first_chunk = desk->current.copied.start;
		desk->send_zeros = true;
	} else {
		if (!verdict || index >= verdict->range_count)
			return 1;

		const struct range *range = &verdict->ranges[index & (MAX_RANGES - 1)];

		if (!(range->modules & desk->wanted_modules))
			return 0;
		desk->first_chunk = desk->bias + range->address;
		desk->send_zeros = range->send_zeros;
		count = range->chunk_count;
	}
	bpf_loop(count, each_chunk, &desk_id, 0);
	return 0;
}

static long each_range(__u32 index, const __u32 *desk_id)
{
	return copy_range(*desk_id, index) != 0;
}

/* libgcov opens a file for each object, so each opening copies only the objects of that name. */
static __always_inline __u32 narrow_to_part(struct desk *desk, const struct verdict *verdict,
					    __u32 wanted)
{
	struct part_key key = {desk->current.mapping.file, desk->name_hash};
	const struct extent *part = bpf_map_lookup_elem(&parts, &key);
	__u8 flags;

	if (wanted & ~verdict->indexed_modules)
		return wanted;
	if (!part)
		return 0;
	if (verdict->dump_flags &&
	    !bpf_probe_read_user(&flags, 1, (void *)(desk->bias + verdict->dump_flags)))
		desk->current.dump_flags = flags;
	desk->current.copied = (struct extent){desk->bias + part->start, desk->bias + part->end};
	return wanted;
}

/* Decides what to copy of a file with a verdict. Returns the bits of the modules wanted. */
__noinline __u32 select_modules(__u32 desk_id)
{
	OPEN_DESK(desk_id, 0);
	const struct mapping *mapping = &desk->current.mapping;
	const struct verdict *verdict = bpf_map_lookup_elem(&verdicts, &mapping->file);
	__u32 wanted = 0;
	__u64 kind = mapping->anchor_kind;

	OPAQUE(kind);
	if (!verdict || kind >= ANCHOR_KINDS)
		return 0;
	desk->bias = mapping->anchor - verdict->anchors[kind];
	desk->current.copied = (struct extent){0, -1};
	/* A library can be caught half mapped. */
	if (mapping->anchor_kind != ANCHOR_PROGRAM)
		desk->current.copied = mapping->writable;
	for (int i = 0; i < MAX_MODULES_PER_FILE; i++)
		if (verdict->homes[i] && desk->bias + verdict->homes[i] - mapping->shared.start >=
						 mapping->shared.end - mapping->shared.start)
			wanted |= 1 << i;
	switch (desk->moment) {
	case MOMENT_EXEC_CALL:
		return wanted & verdict->dumping_modules;
	case MOMENT_DUMP_BEGIN:
	case MOMENT_DUMP_END:
		return narrow_to_part(desk, verdict, wanted & verdict->dumping_modules);
	case MOMENT_WRITE:
		return wanted & ~verdict->dumping_modules & verdict->resetting_modules;
	case MOMENT_MERGE_BEGIN:
	case MOMENT_MERGE_END:
	case MOMENT_ELSEWHERE:
		return wanted & ~verdict->dumping_modules;
	default:
		return wanted;
	}
}

static __always_inline bool emit_mapping(struct desk *desk)
{
	struct mapping_record *record = &desk->current;

	record->type = RECORD_MAPPING;
	record->stream = desk->stream;
	record->serial = desk->serial;
	desk->has_mappings = true;
	if (emit(record, sizeof(*record), RECORD_MAPPING))
		return true;
	desk->flags |= SNAPSHOT_DROPPED;
	return false;
}

static long check_shared_page(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	struct mapping *mapping = &desk->current.mapping;
	__u64 address = mapping->shared.start + (__u64)index * CHUNK_BYTES;

	if (address >= mapping->shared.end)
		return 1;
	/* A fork copies no entry for a shared page, so only the child can have made this one. */
	if (translate(desk->page_table, address, direct_map, table_levels) <= PAGE_CLEAN)
		return 0;
	mapping->flags |= MAPPING_WROTE_PARENTS_REGION;
	return 1;
}

__noinline int copy_mapping(__u32 desk_id, __u32 slot)
{
	OPEN_DESK(desk_id, 0);
	struct mapping *mapping = mapping_at(desk->space, slot);
	struct mapping_record *record = &desk->current;

	if (!mapping || !mapping->anchor)
		return 0;
	record->mapping = *mapping;
	record->list = 0;
	record->dump_flags = -1;
	if (desk->moment == MOMENT_UNMAP) {
		if (mapping->writable.start < desk->window.start ||
		    mapping->writable.start >= desk->window.end)
			return 0;
		mapping->anchor = 0;
	}
	if (desk->moment <= MOMENT_UNMAP && direct_map &&
	    record->mapping.flags & MAPPING_HAS_PARENTS_REGION)
		bpf_loop(MAX_REGION_CHUNKS, check_shared_page, &desk, 0);

	const struct verdict *verdict = bpf_map_lookup_elem(&verdicts, &record->mapping.file);

	if (verdict) {
		desk->skips_clean = false;
		desk->wanted_modules = select_modules(desk_id);
		/* A linked module can reset its unlinked neighbours, so the agent hears of it too.
		 */
		if (!desk->wanted_modules) {
			if (desk->moment > MOMENT_BIRTH ||
			    (!verdict->dumping_modules &&
			     !(record->mapping.flags & MAPPING_WROTE_PARENTS_REGION)))
				return 0;
			record->copied = (struct extent){0};
			if (verdict->list_slot)
				bpf_probe_read_user(&record->list, sizeof(record->list),
						    (void *)(desk->bias + verdict->list_slot));
		}
	} else {
		desk->wanted_modules = 0;
		record->copied = record->mapping.writable;
		/* libgcov opens a file for each object, and all that it changes is in the .bss. */
		if (mapping->bss_floor > record->copied.start &&
		    (desk->moment == MOMENT_DUMP_BEGIN || desk->moment == MOMENT_DUMP_END))
			record->copied.start = mapping->bss_floor;
		/*
		 * A large program's data is mostly descriptions that it only reads, and would fill
		 * the ring while the agent parses it. A page that came back from swap looks clean
		 * too.
		 */
		desk->skips_clean = record->copied.end - record->copied.start > LARGE_DATA_BYTES &&
				    !(desk->flags & SNAPSHOT_HAS_SWAPPED);
		if (record->copied.end - record->copied.start > MAX_FIRST_SIGHT_BYTES)
			record->copied.end = record->copied.start + MAX_FIRST_SIGHT_BYTES;
	}
	if (!emit_mapping(desk) || (verdict && !desk->wanted_modules) ||
	    desk->moment == MOMENT_ELSEWHERE)
		return 0;
	desk->copied_files++;
	bpf_loop(MAX_RANGES, each_range, &desk_id, 0);
	return 0;
}

static long each_mapping(__u32 slot, const __u32 *desk_id)
{
	copy_mapping(*desk_id, slot);
	return 0;
}

static __always_inline void begin_snapshot(struct desk *desk, __u32 desk_id, __u32 moment,
					   __u32 flags)
{
	desk->serial = next_id();
	desk->stream = bpf_get_smp_processor_id() * DESK_COUNT + desk_id;
	desk->moment = moment;
	desk->flags = flags;
	desk->has_mappings = false;
	desk->copied_files = 0;
}

/*
 * Takes desk->space and ->process; and ->window, ->name_hash, ->path_address and ->caller at the
 * moments that have them. Returns whether any file was copied.
 */
__noinline int take_snapshot(__u32 desk_id, __u32 moment, __u32 flags)
{
	OPEN_DESK(desk_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();
	struct space *space = bpf_map_lookup_elem(&spaces, &desk->space);

	if (!space || !space->slot_count)
		return 0;
	if (has_swapped(task->mm))
		flags |= SNAPSHOT_HAS_SWAPPED;
	begin_snapshot(desk, desk_id, moment, flags | space->flags);
	desk->page_table = (__u64)BPF_CORE_READ(task, mm, pgd);
	bpf_loop(space->slot_count, each_mapping, &desk_id, 0);
	/* The agent forgets an address space when it hears of its end. */
	if (desk->has_mappings || moment <= MOMENT_EXEC)
		end_snapshot(desk_id);
	return desk->copied_files != 0;
}
