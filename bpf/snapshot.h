/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Copying the current address space's counters into the ring.
 *
 * take_snapshot() goes through the address space's files, each file's ranges of counters, and each
 * range's chunks. Each of these loops is a bpf_loop() with a callback, and keeps its state in the
 * scratch space (see state.h). A file that the agent has yet to read has no ranges, so its writable
 * memory is copied instead, and the agent picks out the counters later.
 */
#pragma once

#include "chunks.h"
#include "circumstances.h"
#include "parts.h"

#define LARGE_DATA_BYTES (1 << 20)
#define MAX_REGION_CHUNKS (1 << 20)

static __always_inline bool is_in_dump(__u32 moment)
{
	return moment == MOMENT_DUMP_BEGIN || moment == MOMENT_DUMP_END;
}

/*
 * Copies the range at `index` in the file's layout. Returns 1 when there are no more ranges. Until
 * the agent has read a file, any of its writable memory may be counters. That is two ranges: before
 * and after a region, whose counters the agent has already.
 *
 * This function is inline because Linux 6.12 allows 8 frames from a hook down, callbacks included.
 */
static __always_inline int copy_range(__u32 scratch_id, __u32 index)
{
	GET_SCRATCH(scratch_id, 1);
	const struct file_layout *layout =
		bpf_map_lookup_elem(&layouts, &scratch->current.mapping.file);
	struct extent extent = scratch->current.copied;

	if (!scratch->wanted_modules) {
		const struct extent *region = &scratch->current.mapping.largest_span;

		if (index > 1)
			return 1;
		/* copy_chunks() keeps within `copied`. With no region the first range is empty. */
		if (index == 0)
			extent.end = region->start;
		else if (region->end > extent.start)
			extent.start = region->end;
		if (extent.start >= extent.end)
			return 0;
		scratch->send_zeros = true;
	} else {
		if (!layout || index >= layout->range_count)
			return 1;

		const struct chunk_range *range = &layout->ranges[index & (MAX_RANGES - 1)];

		if (!(range->modules & scratch->wanted_modules))
			return 0;
		extent.start = scratch->bias + range->address;
		extent.end = extent.start + (__u64)range->chunk_count * CHUNK_BYTES;
		scratch->send_zeros = range->send_zeros;
	}
	copy_chunks(scratch_id, scratch, extent.start, extent.end);
	return 0;
}

static long each_range(__u32 index, const __u32 *scratch_id)
{
	return stop_if(copy_range(*scratch_id, index));
}

/* libgcov opens a file for each object, so each opening copies only the objects of that name. */
static __always_inline __u32 narrow_to_part(struct hook_scratch *scratch,
					    const struct file_layout *layout, __u32 wanted)
{
	__u64 deleted = *(volatile __u64 *)&deleted_parts;
	__u8 flags;

	if (!wanted)
		return 0;
	scratch->current.lacks_index = !look_up_part(scratch, layout->part_index, 0);
	/* Without flags, only a counter that has fallen shows a reset, in whichever part. */
	if (scratch->current.lacks_index ||
	    (wanted & layout->in_place_modules && scratch->flags & SNAPSHOT_MAY_BE_RESET))
		return wanted;
	if (!scratch->entry.span_count)
		return 0;
	scratch->current.dump_flags = -1;
	if (layout->dump_flags && read_user(&flags, 1, scratch->bias + layout->dump_flags))
		scratch->current.dump_flags = flags;
	scratch->current.copied.start = scratch->bias + scratch->entry.extent.start;
	scratch->current.copied.end = scratch->bias + scratch->entry.extent.end;
	scratch->holder = (struct holder){.entry = scratch->entry,
					  .bias = scratch->bias,
					  .flags_address = scratch->bias + layout->dump_flags,
					  .deleted_parts = deleted,
					  .index = layout->part_index,
					  .dump_flags = scratch->current.dump_flags};
	return wanted;
}

/* Decides what to copy of a file whose layout is known. Returns a bit for each module wanted. */
__noinline __u32 select_modules(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 0);
	const struct mapping *mapping = &scratch->current.mapping;
	const struct file_layout *layout = bpf_map_lookup_elem(&layouts, &mapping->file);
	__u32 wanted = 0;
	__u64 kind = mapping->anchor_kind;

	OPAQUE(kind);
	if (!layout || kind >= ANCHOR_KINDS)
		return 0;
	scratch->bias = mapping->anchor - layout->anchors[kind];
	scratch->current.copied = (struct extent){0, -1};
	/* A library can be caught half mapped. */
	if (mapping->anchor_kind != ANCHOR_PROGRAM)
		scratch->current.copied = mapping->writable;
		/* Leave out the modules that count in a region. The unsigned difference tests both
		 * ends. */
#pragma unroll
	for (int i = 0; i < MAX_MODULES_PER_FILE; i++)
		if (layout->homes[i] && scratch->bias + layout->homes[i] - mapping->shared.start >=
						mapping->shared.end - mapping->shared.start)
			wanted |= 1 << i;
	switch (scratch->moment) {
	case MOMENT_EXEC_CALL:
		return wanted & layout->dumping_modules;
	case MOMENT_DUMP_BEGIN:
	case MOMENT_DUMP_END:
		return narrow_to_part(scratch, layout, wanted & layout->dumping_modules);
	case MOMENT_WRITE:
		return wanted & ~layout->dumping_modules & layout->resetting_modules;
	case MOMENT_MERGE_BEGIN:
	case MOMENT_MERGE_END:
	case MOMENT_ELSEWHERE:
		return wanted & ~layout->dumping_modules;
	default:
		return wanted;
	}
}

static __always_inline bool emit_mapping(struct hook_scratch *scratch)
{
	struct mapping_record *record = &scratch->current;

	record->type = RECORD_MAPPING;
	record->stream = scratch->stream;
	record->serial = scratch->serial;
	scratch->has_mappings = true;
	if (emit(record, sizeof(*record), RECORD_MAPPING))
		return true;
	scratch->flags |= SNAPSHOT_DROPPED;
	return false;
}

/* Flags a forked child that has written to a region which is still its parent's. */
static long check_shared_page(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct mapping *mapping = &scratch->current.mapping;
	__u64 address = mapping->shared.start + (__u64)index * CHUNK_BYTES;

	if (address >= mapping->shared.end)
		return 1;
	/* A fork copies no page table entry for a shared page, so the child made this entry. */
	if (!(translate(scratch->page_table, address, direct_map, table_levels) & PAGE_WRITTEN))
		return 0;
	mapping->flags |= MAPPING_WROTE_PARENTS_REGION;
	return 1;
}

/*
 * Decides how the current file's chunks may be spared; see chunks.h. Returns false if this moment
 * then has no use for the file.
 */
static __always_inline bool plan_sparing(struct hook_scratch *scratch,
					 const struct file_layout *layout)
{
	struct mapping_record *record = &scratch->current;
	bool is_large = layout ? layout->is_large
			       : record->copied.end - record->copied.start >= LARGE_MODULE_BYTES;
	bool is_worth_it = is_in_dump(scratch->moment) ? record->lacks_index : is_large;

	scratch->uses_fingerprints = is_worth_it && scratch->holds_fingerprints;
	record->mirror = scratch->uses_fingerprints ? scratch->space : 0;
	scratch->summable = (struct extent){0};
	/* Counters share their first and last chunks with other data, such as libgcov's flags. */
	if (is_large && scratch->may_sum && !layout)
		scratch->summable = (struct extent){record->copied.start + LARGE_MODULE_BYTES,
						    record->copied.end - LARGE_MODULE_BYTES};
	else if (is_large && scratch->may_sum && layout->summable.end)
		scratch->summable = (struct extent){scratch->bias + layout->summable.start,
						    scratch->bias + layout->summable.end};
	return scratch->moment != MOMENT_FORK_CALL || scratch->uses_fingerprints;
}

/* Sends the mapping record and the chunks of the file in one slot, if this moment needs them. */
__noinline int copy_mapping(__u32 scratch_id, __u32 slot)
{
	GET_SCRATCH(scratch_id, 0);
	struct mapping *mapping = mapping_at(scratch->space, slot);
	struct mapping_record *record = &scratch->current;

	if (!mapping || !mapping->anchor)
		return 0;
	record->mapping = *mapping;
	record->list = 0;
	record->dump_flags = -1;
	record->lacks_index = false;
	record->flags = scratch->flags;
	record->name_hash = scratch->name_hash;
	if (scratch->moment == MOMENT_UNMAP) {
		if (mapping->writable.start < scratch->window.start ||
		    mapping->writable.start >= scratch->window.end)
			return 0;
		mapping->anchor = 0;
	}
	if (scratch->moment <= MOMENT_UNMAP && record->mapping.flags & MAPPING_HAS_PARENTS_REGION)
		bpf_loop(MAX_REGION_CHUNKS, check_shared_page, &scratch, 0);

	const struct file_layout *layout = bpf_map_lookup_elem(&layouts, &record->mapping.file);

	if (layout) {
		scratch->skips_clean = false;
		scratch->wanted_modules = select_modules(scratch_id);
		/* A linked module can reset unlinked ones, so the agent must hear of it too. */
		if (!scratch->wanted_modules) {
			if (scratch->moment > MOMENT_BIRTH ||
			    (!layout->dumping_modules &&
			     !(record->mapping.flags & MAPPING_WROTE_PARENTS_REGION)))
				return 0;
			record->copied = (struct extent){0};
			if (layout->list_slot)
				read_user(&record->list, sizeof(record->list),
					  scratch->bias + layout->list_slot);
		}
	} else {
		scratch->wanted_modules = 0;
		record->copied = record->mapping.writable;
		/* libgcov opens a file for each object, and all that it changes is in the .bss. */
		record->lacks_index = is_in_dump(scratch->moment);
		if (record->lacks_index && mapping->bss_floor > record->copied.start)
			record->copied.start = mapping->bss_floor;
		/*
		 * A large program's data is mostly descriptions that it only reads. They would fill
		 * the ring while the agent parses the file, so unwritten pages are skipped. That is
		 * unsafe after swapping, since a page that came back looks unwritten too. So does
		 * a page that the kernel has merged with an equal one.
		 */
		scratch->skips_clean =
			record->copied.end - record->copied.start > LARGE_DATA_BYTES &&
			!(scratch->flags & SNAPSHOT_HAS_SWAPPED) &&
			!is_scanned_for_merging(bpf_get_current_task_btf()->mm);
		if (record->copied.end - record->copied.start > MAX_FIRST_SIGHT_BYTES)
			record->copied.end = record->copied.start + MAX_FIRST_SIGHT_BYTES;
	}
	if (!plan_sparing(scratch, layout) || !emit_mapping(scratch) ||
	    (layout && !scratch->wanted_modules) || scratch->moment == MOMENT_ELSEWHERE)
		return 0;
	scratch->copied_files++;
	bpf_loop(MAX_RANGES, each_range, &scratch_id, 0);
	return 0;
}

static long each_mapping(__u32 slot, const __u32 *scratch_id)
{
	copy_mapping(*scratch_id, slot);
	return 0;
}

static __always_inline void begin_snapshot(struct hook_scratch *scratch, __u32 scratch_id,
					   __u32 moment, __u32 flags)
{
	scratch->serial = next_id();
	scratch->stream = stream_of(scratch_id);
	scratch->moment = moment;
	scratch->flags = flags;
	scratch->has_mappings = false;
	scratch->copied_files = 0;
	scratch->current.mirror = 0;
	scratch->current.lacks_index = false;
}

/*
 * Sends a snapshot of the current address space. Returns whether any file was copied. Needs
 * scratch->space and ->process; and ->window, ->name_hash, ->path_address and ->caller at the
 * moments that have them.
 */
__noinline int take_snapshot(__u32 scratch_id, __u32 moment, __u32 flags)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();
	struct space *space = bpf_map_lookup_elem(&spaces, &scratch->space);

	if (!space || !space->slot_count)
		return 0;
	if (has_swapped(task->mm))
		flags |= SNAPSHOT_HAS_SWAPPED;
	begin_snapshot(scratch, scratch_id, moment, flags | space->flags);
	scratch->page_table = (__u64)task->mm->pgd;
	scratch->holds_fingerprints =
		(moment == MOMENT_FORK_CALL || is_in_dump(moment) || space->first_block) &&
		lock_fingerprints(space);
	scratch->may_sum = moment <= MOMENT_EXEC && !space->has_met_stock_runtime;
	bpf_loop(space->slot_count, each_mapping, &scratch_id, 0);
	if (scratch->holds_fingerprints)
		unlock_fingerprints(space);
	if (scratch->copied_files && moment >= MOMENT_EXEC_CALL && moment <= MOMENT_WRITE)
		space->has_met_stock_runtime = true;
	/* Always report an address space's end, so that the agent can forget its state. */
	if (scratch->has_mappings || moment <= MOMENT_EXEC)
		end_snapshot(scratch_id);
	return scratch->copied_files != 0;
}
