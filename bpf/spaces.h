/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The table of each address space's files, from exec or fork until its last thread leaves. */
#pragma once

#include "snapshot.h"
#include "stacks.h"

#define EBUSY 16
#define VM_WRITE 2
#define MAX_AREA_STEPS (1 << 18)

#ifdef __TARGET_ARCH_x86
#define LARGEST_PAGE_BYTES (4 << 10)
#else
#define LARGEST_PAGE_BYTES (64 << 10)
#endif
#define PAGE_UP(address) (((address) + CHUNK_BYTES - 1) & ~(CHUNK_BYTES - 1ULL))

static __always_inline bool put_mapping(__u64 space, __u64 slot, const struct mapping *mapping)
{
	struct mapping *place = make_slot(space, slot);

	if (!place) {
		count_lost_state();
		return false;
	}
	*place = *mapping;
	return true;
}

/* `task` is any thread of the process that has created the address space. */
static __always_inline void set_owner(struct space *space, struct task_struct *task)
{
	space->mm = (__u64)BPF_CORE_READ(task, mm);
	space->signal = (__u64)BPF_CORE_READ(task, signal);
}

static __always_inline struct space *prepare_new_space(struct hook_scratch *scratch, __u64 process,
						       struct task_struct *task)
{
	__builtin_memset(&scratch->new_space, 0, sizeof(scratch->new_space));
	scratch->new_space.process = process;
	set_owner(&scratch->new_space, task);
	return &scratch->new_space;
}

/* Adds the address space to the map. Returns its id, or 0 when the map is full. */
static __always_inline __u64 create_space(__u64 id, struct space *space)
{
	space->users = 1;
	if (bpf_map_update_elem(&spaces, &id, space, BPF_NOEXIST) == 0)
		return id;
	count_lost_state();
	return 0;
}

/* A walk over the areas that an exec has mapped, from the program's code to the end of its .bss. */
struct program_walk {
	__u64 address;
	__u64 end_of_data;
	struct extent writable;
	__u64 bss_floor;
};

static long visit_area(struct task_struct *task, struct vm_area_struct *area,
		       struct program_walk *walk)
{
	__u64 file = (__u64)BPF_CORE_READ(area, vm_file);

	walk->address = area->vm_end;
	if (!(area->vm_flags & VM_WRITE) || (file && area->vm_start >= walk->end_of_data))
		return 0;
	if (!walk->writable.end) {
		walk->writable.start = area->vm_start;
		walk->bss_floor = file ? area->vm_end - LARGEST_PAGE_BYTES : 0;
	}
	walk->writable.end = area->vm_end;
	return 0;
}

static long find_next_area(__u32 index, struct program_walk *walk)
{
	bool is_last = walk->address >= walk->end_of_data;
	long r = bpf_find_vma(bpf_get_current_task_btf(), walk->address, visit_area, walk, 0);

	/* EBUSY means that the address space is locked; any other error, a gap between segments. */
	if (r == -EBUSY)
		return 0;
	if (r)
		walk->address += CHUNK_BYTES;
	return is_last;
}

/*
 * Every writable segment of the program. mm->start_data is only that of the last segment, which
 * after patchelf, or with a large data model, is not the one with the counters.
 */
static __always_inline void find_program_data(struct mm_struct *mm, struct mapping *mapping)
{
	struct program_walk walk = {.address = mm->start_code,
				    .end_of_data = PAGE_UP(mm->end_data)};

	bpf_loop(MAX_AREA_STEPS, find_next_area, &walk, 0);
	mapping->writable = walk.writable;
	mapping->bss_floor = walk.bss_floor;
}

/* Starts to follow the address space that an exec has just made. Returns its id, or 0. */
static __always_inline __u64 start_space(struct hook_scratch *scratch, struct task_struct *task)
{
	struct mapping *mapping = &scratch->current.mapping;
	struct space *space = prepare_new_space(scratch, scratch->process, task);
	struct mm_struct *mm = task->mm;
	struct file *file = BPF_CORE_READ(mm, exe_file);
	__u64 id = next_id();

	*mapping = (struct mapping){.anchor = mm->start_code, .anchor_kind = ANCHOR_PROGRAM};
	if (has_other_mounts(task))
		space->flags = SNAPSHOT_STARTED_IN_OTHER_MOUNTS;
	read_file_key((__u64)file, &mapping->file);
	if (!is_not_instrumented(&mapping->file)) {
		find_program_data(mm, mapping);
		ask_for_layout(scratch, SCRATCH_EXEC, pid_of(task), file);
		space->slot_count = put_mapping(id, 0, mapping);
	}
	announce_loader(scratch, task);
	return create_space(id, space);
}

/* Copies one of the parent's slots to the child, unless its file is not instrumented. */
static long inherit_mapping(__u32 slot, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	const struct mapping *mapping = mapping_at(scratch->space, slot);

	if (!mapping || !mapping->anchor)
		return 0;

	const struct file_layout *layout = bpf_map_lookup_elem(&layouts, &mapping->file);

	if (layout && !layout->range_count && !layout->is_refused)
		return 0;
	scratch->current.mapping = *mapping;
	if (!layout || layout->forking_modules)
		emit_mapping(scratch);
	scratch->current.mapping.flags = MAPPING_INHERITED;
	if (mapping->shared.end)
		scratch->current.mapping.flags |= MAPPING_HAS_PARENTS_REGION;
	scratch->inherited_count += put_mapping(scratch->child_space, scratch->inherited_count,
						&scratch->current.mapping);
	return 0;
}

/*
 * Makes the address space of a forked child, whose id goes into member->space. GCC wraps fork() in
 * a function that resets the child's counters. If a module may have that wrapper, the agent gets
 * the stack, to see whether this fork came through the wrapper.
 */
static __always_inline void copy_space(struct hook_scratch *scratch, struct task_struct *task,
				       struct space *parent, struct task_struct *child,
				       struct member *member)
{
	struct space *space = prepare_new_space(scratch, member->process, child);

	space->flags = parent->flags &
		       ~(SNAPSHOT_ADOPTED | SNAPSHOT_LACKS_STACK | SNAPSHOT_HAS_OPENED_DUMP);
	if (has_swapped(task->mm))
		space->flags |= SNAPSHOT_HAS_SWAPPED;
	scratch->child_space = next_id();
	scratch->inherited_count = 0;
	begin_snapshot(scratch, SCRATCH_FORK, MOMENT_FORK, 0);
	bpf_loop(parent->slot_count, inherit_mapping, &scratch, 0);
	space->slot_count = scratch->inherited_count;
	space->awaits_baseline = member->needs_baseline = space->slot_count != 0;
	if (space->slot_count)
		inherit_fingerprints(scratch, parent);
	if (scratch->has_mappings) {
		space->flags |= SNAPSHOT_MAY_BE_RESET;
		space->birth_stack = registers_of(task)->sp;
		space->birth_address = code_pointer(task);
		end_snapshot(SCRATCH_FORK);
	}
	member->space = create_space(scratch->child_space, space);
}

static long delete_mapping_block(__u32 block, const __u64 *space)
{
	delete_slot(*space, (__u64)block * SLOTS_PER_BLOCK);
	return 0;
}

static __always_inline void delete_mappings(__u64 space, __u32 slot_count)
{
	bpf_loop((slot_count + SLOTS_PER_BLOCK - 1) / SLOTS_PER_BLOCK, delete_mapping_block, &space,
		 0);
}

/* The last thread to leave takes the snapshot: by then nothing can count any more. */
static __always_inline void leave_space(__u32 scratch_id, struct hook_scratch *scratch,
					struct task_struct *task, struct member *member,
					enum moment moment)
{
	__u64 id = member->space;
	struct space *space = bpf_map_lookup_elem(&spaces, &id);

	member->space = 0;
	if (!space)
		return;
	scratch->space = id;
	scratch->process = member->process;
	/*
	 * Send the stack while the thread still counts as a user, so that the snapshot comes last.
	 */
	if (space->slot_count && task->mm)
		send_last_stack(scratch_id, task, member);
	if (__sync_fetch_and_sub(&space->users, 1) != 1)
		return;
	if (task->mm)
		take_snapshot(scratch_id, moment,
			      task->signal->group_exit_code & 0x7f ? SNAPSHOT_BY_SIGNAL : 0);
	else if (space->slot_count)
		count_lost_state();
	delete_mappings(id, space->slot_count);
	delete_fingerprints(scratch, space);
	bpf_map_delete_elem(&spaces, &id);
}

/* A slot is also free when its file has turned out not to be instrumented. */
static long find_free_slot(__u32 slot, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	const struct mapping *mapping = mapping_at(scratch->space, slot);

	if (mapping && mapping->anchor && !is_not_instrumented(&mapping->file))
		return 0;
	scratch->found_slot = slot;
	return 1;
}

/* Finds the slot of the file whose memory overlaps scratch->window. */
static long find_overlaid(__u32 slot, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	const struct mapping *mapping = mapping_at(scratch->space, slot);

	if (!mapping || !mapping->anchor)
		return 0;

	bool is_program = mapping->anchor_kind == ANCHOR_PROGRAM;
	__u64 start = is_program ? mapping->anchor : mapping->writable.start;

	if (scratch->window.start >= mapping->writable.end || scratch->window.end <= start)
		return 0;
	scratch->found_slot = slot;
	scratch->has_found_slot = true;
	return 1;
}

/* Whether scratch->window is part of a library that was half loaded when its process arrived. */
static __always_inline bool was_found_loaded(struct hook_scratch *scratch,
					     const struct space *space)
{
	scratch->has_found_slot = false;
	bpf_loop(space->slot_count, find_overlaid, &scratch, 0);

	const struct mapping *found =
		scratch->has_found_slot ? mapping_at(scratch->space, scratch->found_slot) : NULL;

	return found && found->anchor_kind == ANCHOR_CODE &&
	       found->file.inode == scratch->current.mapping.file.inode;
}

/*
 * A loader maps a library's whole span, then each segment over it with MAP_FIXED, then the .bss. So
 * a fixed, private and writable mapping of a file is a library's data, and what follows extends it.
 * The loader's lock keeps two threads from doing this at once.
 */
static __always_inline void add_library(struct hook_scratch *scratch, struct task_struct *task,
					struct member *member, struct space *space,
					struct file *file)
{
	struct mapping *mapping = &scratch->current.mapping;

	*mapping = (struct mapping){.anchor = scratch->window.start,
				    .writable = scratch->window,
				    .bss_floor = PAGE_UP(scratch->window.end) - LARGEST_PAGE_BYTES,
				    .anchor_kind = ANCHOR_LIBRARY};
	read_file_key((__u64)file, &mapping->file);
	if (is_not_instrumented(&mapping->file) ||
	    (FOLLOWS_CGROUP && was_found_loaded(scratch, space)))
		return;
	ask_for_layout(scratch, SCRATCH_MMAP, pid_of(task), file);
	scratch->found_slot = space->slot_count;
	bpf_loop(space->slot_count, find_free_slot, &scratch, 0);

	__u32 slot = scratch->found_slot;

	if (slot >= MAX_MAPPINGS)
		return count_lost_state();
	if (!put_mapping(scratch->space, slot, mapping))
		return;
	if (slot == space->slot_count)
		space->slot_count++;
	member->loading_slot = slot + 1;
}

static __always_inline bool is_region(struct file *file)
{
	__u64 name[2] = {0};

	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return name[0] == 0x72703a64666d656dULL &&
	       name[1] == 0x7065656b666fULL; /* memfd:profkeep */
}

/*
 * Follows a shared, writable mapping over a file's memory. That is how profkeep's runtime puts a
 * region over a module's counters, and from then on BPF does not copy them. The agent is told, and
 * checks that it has received the region.
 */
static __always_inline void follow_sharing(struct hook_scratch *scratch, struct task_struct *task,
					   const struct space *space, struct file *file)
{
	struct sharing_record *record = (void *)scratch->record;

	scratch->has_found_slot = false;
	bpf_loop(space->slot_count, find_overlaid, &scratch, 0);

	struct mapping *mapping =
		scratch->has_found_slot ? mapping_at(scratch->space, scratch->found_slot) : NULL;

	if (!mapping)
		return;
	fill_head(&record->head, RECORD_SHARING, task, scratch->process);
	record->mapping = *mapping;
	record->window = scratch->window;
	record->inode = BPF_CORE_READ(file, f_inode, i_ino);
	emit(record, sizeof(*record), RECORD_SHARING);
	if (!is_region(file))
		return;
	mapping->flags &= ~MAPPING_HAS_PARENTS_REGION;
	if (!mapping->shared.end || scratch->window.start < mapping->shared.start)
		mapping->shared.start = scratch->window.start;
	if (scratch->window.end > mapping->shared.end)
		mapping->shared.end = scratch->window.end;
	if (scratch->window.end - scratch->window.start >
	    mapping->largest_span.end - mapping->largest_span.start)
		mapping->largest_span = scratch->window;
}
