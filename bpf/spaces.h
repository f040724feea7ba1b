/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The table of each address space's files, from exec or fork until its last thread leaves. */
#pragma once

#include "snapshot.h"

#define PAGE_UP(address) (((address) + CHUNK_BYTES - 1) & ~(CHUNK_BYTES - 1ULL))

static __always_inline bool put_mapping(__u64 space, __u64 slot, const struct mapping *mapping)
{
	struct mapping_key key = {space, slot};

	if (bpf_map_update_elem(&mappings, &key, mapping, BPF_NOEXIST) == 0)
		return true;
	count_lost_state();
	return false;
}

/* Returns its id, or 0. */
static __always_inline __u64 create_space(__u64 id, __u64 process, __u32 slot_count, bool is_copy)
{
	struct space space = {.process = process,
			      .users = 1,
			      .slot_count = slot_count,
			      .awaits_baseline = is_copy && slot_count};

	if (bpf_map_update_elem(&spaces, &id, &space, BPF_NOEXIST) == 0)
		return id;
	count_lost_state();
	return 0;
}

static long extend_over_bss(struct task_struct *task, struct vm_area_struct *area, __u64 *end)
{
	if (!BPF_CORE_READ(area, vm_file))
		*end = area->vm_end;
	return 0;
}

/* The address space that an exec has just made. */
static __always_inline __u64 start_space(struct desk *desk, struct task_struct *task)
{
	struct mapping *mapping = &desk->current.mapping;
	struct mm_struct *mm = task->mm;
	struct file *file = BPF_CORE_READ(mm, exe_file);
	__u64 id = next_id(), end = PAGE_UP(mm->end_data);

	*mapping = (struct mapping){.anchor = mm->start_code, .anchor_kind = ANCHOR_PROGRAM};
	read_file_key(file, &mapping->file);
	if (is_plain(&mapping->file))
		return create_space(id, desk->process, 0, false);
	bpf_find_vma(task, end, extend_over_bss, &end, 0);
	mapping->writable = (struct extent){mm->start_data & ~(CHUNK_BYTES - 1ULL), end};
	announce(desk, task, file);
	return create_space(id, desk->process, put_mapping(id, 0, mapping), false);
}

static long inherit_mapping(__u32 slot, struct desk **context)
{
	struct desk *desk = *context;
	const struct mapping *mapping = mapping_at(desk->other_space, slot);

	if (mapping && mapping->anchor && !is_plain(&mapping->file))
		desk->used += put_mapping(desk->space, desk->used, mapping);
	return 0;
}

/* The address space of a forked child. Leaves the number of its files in desk->used. */
static __always_inline __u64 copy_space(struct desk *desk, __u64 parent_id, __u32 slot_count)
{
	desk->other_space = parent_id;
	desk->space = next_id();
	desk->used = 0;
	bpf_loop(slot_count, inherit_mapping, &desk, 0);
	return create_space(desk->space, desk->process, desk->used, true);
}

static long delete_mapping(__u32 slot, const __u64 *space)
{
	struct mapping_key key = {*space, slot};

	bpf_map_delete_elem(&mappings, &key);
	return 0;
}

/* The last thread to leave takes the snapshot: by then nothing can count any more. */
static __always_inline void leave_space(__u32 desk_id, struct desk *desk, struct task_struct *task,
					struct member *member, enum moment moment)
{
	__u64 id = member->space;
	struct space *space = bpf_map_lookup_elem(&spaces, &id);

	member->space = 0;
	if (!space || __sync_fetch_and_sub(&space->users, 1) != 1)
		return;
	desk->space = id;
	desk->process = member->process;
	if (BPF_CORE_READ(task, mm))
		take_snapshot(desk_id, moment,
			      task->signal->group_exit_code & 0x7f ? SNAPSHOT_BY_SIGNAL : 0);
	else if (space->slot_count)
		count_lost_state();
	bpf_loop(space->slot_count, delete_mapping, &id, 0);
	bpf_map_delete_elem(&spaces, &id);
}

static long find_free_slot(__u32 slot, struct desk **context)
{
	struct desk *desk = *context;
	const struct mapping *mapping = mapping_at(desk->space, slot);

	if (mapping && mapping->anchor && !is_plain(&mapping->file))
		return 0;
	desk->used = slot;
	return 1;
}

/*
 * A loader maps a library's whole span, then each segment over it with MAP_FIXED, then the .bss. So
 * a fixed, private and writable mapping of a file is a library's data, and what follows extends it.
 * The loader's lock keeps two threads from doing this at once.
 */
static __always_inline void add_library(struct desk *desk, struct task_struct *task,
					struct member *member, struct space *space,
					struct file *file)
{
	struct mapping *mapping = &desk->current.mapping;

	*mapping = (struct mapping){.anchor = desk->window.start,
				    .writable = desk->window,
				    .anchor_kind = ANCHOR_LIBRARY};
	read_file_key(file, &mapping->file);
	if (is_plain(&mapping->file))
		return;
	announce(desk, task, file);
	desk->used = space->slot_count;
	bpf_loop(space->slot_count, find_free_slot, &desk, 0);

	__u32 slot = desk->used;
	struct mapping *free = mapping_at(desk->space, slot);

	if (free)
		*free = *mapping;
	else if (slot >= MAX_MAPPINGS)
		return count_lost_state();
	else if (!put_mapping(desk->space, slot, mapping))
		return;
	if (slot == space->slot_count)
		space->slot_count++;
	member->loading_slot = slot + 1;
}

/* The runtime maps its region over a module's counters; from then on they are not ours to copy. */
static long mark_shared(__u32 slot, struct desk **context)
{
	struct desk *desk = *context;
	struct mapping *mapping = mapping_at(desk->space, slot);

	if (!mapping || !mapping->anchor || desk->window.start >= mapping->writable.end ||
	    desk->window.start < (mapping->anchor_kind == ANCHOR_PROGRAM ? mapping->anchor
									 : mapping->writable.start))
		return 0;
	if (!mapping->shared.end || desk->window.start < mapping->shared.start)
		mapping->shared.start = desk->window.start;
	if (desk->window.end > mapping->shared.end)
		mapping->shared.end = desk->window.end;
	return 1;
}
