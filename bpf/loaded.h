/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Listing the files that a newcomer has loaded already, from the areas of its address space.
 *
 * An image is one loaded copy of a file. It begins with a private mapping of the file's code. Its
 * data is the writable areas of the same file that follow, and the .bss next to them. A library
 * that is still being loaded has its whole span mapped from the file, so its extent is final
 * already.
 *
 * Several threads, and the agent, may list one address space at once, since none of them can wait.
 * No thread loads or unloads anything before it has run this listing, so all of them find the same
 * images, and put each image into the same slot of `mappings`.
 */
#pragma once

#include "areas.h"
#include "spaces.h"

#define MAX_LISTING_STEPS (1 << 23)

#define VM_MAYSHARE 0x80
#define VM_ACCOUNT 0x100000 /* it is or was writable, as data is before its relocation */
#define PF_FORKNOEXEC 0x40

/* Sends a newcomer record. Needs scratch->process and ->task. */
static __always_inline void report_newcomer(struct hook_scratch *scratch, enum newcomer_event event)
{
	struct newcomer_record *record = (void *)scratch->record;
	struct task_struct *task = (void *)scratch->task;

	record->head = (struct record_head){RECORD_NEWCOMER, pid_at(scratch->task),
					    scratch->process, bpf_ktime_get_ns()};
	record->event = event;
	record->parent_pid = pid_at((__u64)BPF_CORE_READ(task, real_parent));
	record->space = scratch->invitation.space;
	record->file = scratch->current.mapping.file;
	emit(record, sizeof(*record), RECORD_NEWCOMER);
}

/* Puts the image that has been gathered into the next slot. */
__noinline int finish_image(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 0);
	struct mapping *mapping = &scratch->current.mapping;
	struct task_struct *task = (void *)scratch->task;

	if (!scratch->image_file || mapping->writable.start == mapping->writable.end)
		return 0;
	ask_for_layout(scratch, SCRATCH_COUNT, pid_at(scratch->task), (void *)scratch->image_file);
	if (BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC &&
	    !is_not_instrumented(&mapping->file))
		report_newcomer(scratch, NEWCOMER_INHERITED);

	struct mapping *place = make_slot(scratch->space, scratch->image_count);

	/* Another hook may have filled the slot, and changed it since. */
	if (place && !place->file.size)
		*place = *mapping;
	if (!place || ++scratch->image_count > MAX_MAPPINGS)
		scratch->listing_has_failed = true;
	return 0;
}

/* Makes an area the start of the image being gathered. */
__noinline int begin_image(__u32 scratch_id, __u64 address)
{
	GET_SCRATCH(scratch_id, 0);
	struct vm_area_struct *area = (void *)address;
	struct mapping *mapping = &scratch->current.mapping;
	struct file *file = BPF_CORE_READ(area, vm_file);
	__u64 start = BPF_CORE_READ(area, vm_start), end = BPF_CORE_READ(area, vm_end);

	*mapping = (struct mapping){
		.anchor = start, .anchor_kind = ANCHOR_CODE, .writable = {end, end}};
	read_file_key((__u64)file, &mapping->file);
	scratch->image_file = (__u64)file;
	scratch->image_offset = BPF_CORE_READ(area, vm_pgoff);
	scratch->has_data = false;
	return 0;
}

/*
 * Lets one area extend the writable extent of the image being gathered, or returns 1 if the area
 * begins a new image. The caller then finishes the old image. Doing that here would take more stack
 * than Linux 6.1 allows a chain of calls, with the code of clang 22.
 */
__noinline int add_area(__u32 scratch_id, __u64 address)
{
	GET_SCRATCH(scratch_id, 0);
	struct vm_area_struct *area = (void *)address;
	struct mapping *mapping = &scratch->current.mapping;
	struct file *file = BPF_CORE_READ(area, vm_file), *image = (void *)scratch->image_file;
	__u64 start = BPF_CORE_READ(area, vm_start), end = BPF_CORE_READ(area, vm_end);
	__u64 flags = BPF_CORE_READ(area, vm_flags), offset = BPF_CORE_READ(area, vm_pgoff);
	__u64 program = BPF_CORE_READ(area, vm_mm, start_code);
	bool is_private_file = file && !(flags & VM_MAYSHARE);
	bool is_of_image = is_private_file && image &&
			   BPF_CORE_READ(file, f_inode) == BPF_CORE_READ(image, f_inode);

	if (program >= start && program < end)
		scratch->has_seen_program = true;
	/* With dlmopen(), the same code can come a second time. */
	if (is_private_file && flags & VM_EXEC && (!is_of_image || offset <= scratch->image_offset))
		return 1;
	if (is_of_image && flags & (VM_WRITE | VM_ACCOUNT)) {
		if (!scratch->has_data)
			mapping->writable.start = start;
		mapping->writable.end = end;
		scratch->has_data = true;
	} else if (start == mapping->writable.end &&
		   (is_of_image ||
		    (scratch->has_data && flags & VM_WRITE && (!file || is_region(file))))) {
		mapping->writable.end = end;
	}
	return 0;
}

static long list_next_area(__u32 index, const __u32 *scratch_id)
{
	GET_SCRATCH(*scratch_id, 1);
	struct vm_area_struct *area = area_walk_step(&scratch->areas);
	const struct space *space = bpf_map_lookup_elem(&spaces, &scratch->space);

	if (!space || !space->needs_listing)
		return 1;
	if (area && add_area(*scratch_id, (__u64)area)) {
		finish_image(*scratch_id);
		begin_image(*scratch_id, (__u64)area);
	}
	return scratch->areas.is_finished || scratch->listing_has_failed;
}

/*
 * Lists the files of scratch->space in `mappings`, unless that has been done. Also needs
 * scratch->process and ->task.
 */
__noinline int list_loaded_files(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = (void *)scratch->task;

	scratch->areas = (struct area_walk){.mm = (__u64)BPF_CORE_READ(task, mm), .address = 1};
	scratch->image_file = scratch->image_count = 0;
	scratch->has_data = scratch->has_seen_program = scratch->listing_has_failed = false;
	if (scratch->areas.mm)
		bpf_loop(MAX_LISTING_STEPS, list_next_area, &scratch_id, 0);
	if (scratch->areas.is_finished)
		finish_image(scratch_id);

	__u64 id = scratch->space;
	struct space *space = bpf_map_lookup_elem(&spaces, &id);

	if (!space)
		delete_mappings(id, scratch->image_count);
	if (!space || !space->needs_listing)
		return 0;
	if (!scratch->areas.is_finished || !scratch->has_seen_program ||
	    scratch->listing_has_failed)
		report_newcomer(scratch, NEWCOMER_UNLISTED);
	__sync_val_compare_and_swap(&space->slot_count, 0, scratch->image_count);
	space->needs_listing = false;
	return 0;
}
