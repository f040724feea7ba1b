/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What an mmap or a munmap means: a library, a region, or a merge by the stock runtime. */
#pragma once

#include "spaces.h"
#include "stock.h"

/*
 * Whether a writable mapping continues a library's data. It does so as another segment of the same
 * file or, when `file` is NULL, as the .bss.
 */
static __always_inline bool continues_library(const struct mapping *library,
					      const struct extent *window, struct file *file)
{
	if (!library->anchor || window->start < library->writable.start)
		return false;
	if (file)
		return BPF_CORE_READ(file, f_inode, i_ino) == library->file.inode;
	return window->start <= library->writable.end;
}

/* Recognises the calls by which a loader maps a library's data; see add_library(). */
static __always_inline void follow_private_mmap(struct hook_scratch *scratch,
						struct task_struct *task, struct member *member,
						struct space *space, const __u64 arguments[5])
{
	__u64 flags = arguments[3];
	struct file *file = flags & MAP_ANONYMOUS ? NULL : (void *)file_of_fd(arguments[4]);

	/* This hook comes before the mapping. A library's data follows once its code is there. */
	if (arguments[2] & PROT_EXEC || (file && flags & MAP_FIXED))
		__sync_fetch_and_add(&space->code_changes, 1);
	if (!(flags & MAP_FIXED)) {
		member->loading_slot = 0;
		return;
	}
	if (!(arguments[2] & PROT_WRITE))
		return;

	struct mapping *loading = mapping_at(scratch->space, member->loading_slot - 1);

	if (loading && continues_library(loading, &scratch->window, file)) {
		if (scratch->window.end > loading->writable.end)
			loading->writable.end = scratch->window.end;
	} else if (file) {
		add_library(scratch, task, member, space, file);
	}
}

/* Reads the call's arguments, and sets scratch->space, ->process and ->window. */
static __always_inline void begin_mapping_call(struct hook_scratch *scratch,
					       struct task_struct *task,
					       const struct member *member, __u64 arguments[5])
{
	read_arguments(task, arguments);
	scratch->space = member->space;
	scratch->process = member->process;
	scratch->window = (struct extent){arguments[0], PAGE_UP(arguments[0] + arguments[1])};
}

/* Follows a library's or a region's mmap. Returns true for one that needs follow_placed_mmap(). */
static __always_inline bool follow_mmap(struct task_struct *task, struct member *member)
{
	GET_SCRATCH(SCRATCH_MMAP, false);
	struct space *space = bpf_map_lookup_elem(&spaces, &member->space);
	__u64 arguments[5];

	if (!space)
		return false;
	begin_mapping_call(scratch, task, member, arguments);
	if (!(arguments[3] & MAP_SHARED)) {
		follow_private_mmap(scratch, task, member, space, arguments);
		return false;
	}
	if (arguments[3] & MAP_ANONYMOUS || !space->slot_count)
		return false;
	if (!(arguments[3] & MAP_FIXED))
		return true;

	struct file *file = (void *)file_of_fd(arguments[4]);

	if (file && arguments[2] & PROT_WRITE)
		follow_sharing(scratch, task, space, file);
	return false;
}

/* Follows a shared mapping of a file that the kernel places, as a stock runtime makes. */
static __always_inline void follow_placed_mmap(struct hook_scratch *scratch,
					       struct task_struct *task, struct member *member,
					       struct space *space, const __u64 arguments[5])
{
	struct file *file = (void *)file_of_fd(arguments[4]);

	if (!file)
		return;
	if (arguments[2] & PROT_WRITE)
		follow_dump_mmap(scratch, task, &space->dump, file, arguments[1]);

	enum moment moment = follow_shared_mmap(space, file, arguments);

	if (moment == MOMENT_COUNT)
		return;

	struct merge merge = new_merge(SCRATCH_MMAP, task, space, file);

	if (take_snapshot(SCRATCH_MMAP, moment, 0)) {
		merge.id = scratch->serial;
		space->merge = merge;
		member->merge_size = merge.size;
	}
}

/* An munmap either ends this thread's merge, or may unload a library. */
static __always_inline void follow_munmap(struct task_struct *task, struct member *member,
					  struct space *space, const __u64 arguments[5])
{
	bool is_own_mapping = member->merge_size == arguments[1];
	bool is_followed = is_own_mapping && space->merge.thread == (__u32)task->pid;
	bool was_merge = is_own_mapping && is_profile_at(arguments[0]);

	follow_dump_munmap(task, &space->dump, arguments);
	if (is_followed)
		space->merge.address = arguments[0];
	/* Another thread's merge has taken this merge's place in the address space's state. */
	if (was_merge && !is_followed)
		count_lost_state();
	take_snapshot(SCRATCH_MMAP, was_merge && is_followed ? MOMENT_MERGE_END : MOMENT_UNMAP, 0);
	if (was_merge) {
		space->profile_file = space->merge.file;
		space->flags |= SNAPSHOT_HAS_MERGED;
	}
	if (is_own_mapping)
		member->merge_size = 0;
	if (is_followed)
		space->merge.thread = 0;
}
