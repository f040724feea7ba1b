/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Copying a thread's registers and stack where it ends, and where it starts a child. The agent
 * finds the open calls in them; see userspace/source/kernel/stacks.h.
 *
 * A stack that is dropped only leaves a few lines unverified, while counters that are dropped are
 * lost. So a stack is sent only while there is plenty of room; see emit_if_roomy().
 */
#pragma once

#include "areas.h"
#include "new_files.h"
#include "pages.h"
#include "syscall.h"

#define SIGTRAP 5
#define SIGKILL 9

/* Below the stack pointer: x86-64 lets a function keep saved registers there. */
#define RED_ZONE_BYTES 128
/* Above a new thread's first stack pointer: libc's clone() pops its arguments from there. */
#define STACK_TOP_SLACK_BYTES 64
/* A stack pointer that is further below its thread's top is on some other stack. */
#define MAX_STACK_SPAN_BYTES (16 << 20)
/* How much is copied of a stack whose top is not known, such as a coroutine's. */
#define MAX_UNKNOWN_STACK_BYTES (256 << 10)
#define MAX_CODE_LISTING_STEPS (1 << 19)

static __always_inline bool is_within(const struct extent *extent, __u64 address)
{
	return address >= extent->start && address < extent->end;
}

/* Sends the part in scratch->record. Once a part has found no room, no other is tried. */
static __always_inline void send_part(struct hook_scratch *scratch, enum record_type type,
				      __u64 size)
{
	struct part_head *head = (void *)scratch->record;

	*head = (struct part_head){type, scratch->stack.stream, scratch->stack.serial};
	if (scratch->stack.flags & STACK_DROPPED || !emit_if_roomy(head, size, 2))
		scratch->stack.flags |= STACK_DROPPED;
	else
		scratch->stack.part_count++;
}

/* Sends an executable area, if it is of a file or is the vDSO. */
__noinline int send_area(__u32 scratch_id, __u64 address)
{
	GET_SCRATCH(scratch_id, 0);
	struct vm_area_struct *area = (void *)address;
	struct area_part *part = (void *)scratch->record;
	struct inode *inode = BPF_CORE_READ(area, vm_file, f_inode);

	part->extent.start = BPF_CORE_READ(area, vm_start);
	part->extent.end = BPF_CORE_READ(area, vm_end);
	part->offset_pages = BPF_CORE_READ(area, vm_pgoff);
	part->inode = part->size = part->modified_ns = 0;
	if (inode) {
		part->inode = BPF_CORE_READ(inode, i_ino);
		part->size = BPF_CORE_READ(inode, i_size);
		part->modified_ns = modified_ns(inode);
	} else if (part->extent.start != (__u64)BPF_CORE_READ(area, vm_mm, context.vdso)) {
		return 0;
	}
	send_part(scratch, RECORD_AREA, sizeof(*part));
	return 0;
}

static long send_next_area(__u32 index, const __u32 *scratch_id)
{
	GET_SCRATCH(*scratch_id, 1);
	struct vm_area_struct *area = area_walk_step(&scratch->areas);

	if (area && BPF_CORE_READ(area, vm_flags) & VM_EXEC)
		send_area(*scratch_id, (__u64)area);
	return stop_if(scratch->areas.is_finished);
}

/* Sends what scratch->unsent_stack has of its first chunk. Returns 1 when no more is to be sent. */
__noinline int send_stack_chunk(__u32 scratch_id, __u32 index)
{
	GET_SCRATCH(scratch_id, 1);
	struct memory_part *part = (void *)scratch->record;
	__u64 address = scratch->unsent_stack.start;
	__u64 size = CHUNK_BYTES - address % CHUNK_BYTES;

	if (address >= scratch->unsent_stack.end || scratch->stack.flags & STACK_DROPPED)
		return 1;
	if (scratch->sent_stack_bytes >= MAX_STACK_COPY_BYTES) {
		scratch->stack.flags |= STACK_TOO_DEEP;
		return 1;
	}
	if (size > scratch->unsent_stack.end - address)
		size = scratch->unsent_stack.end - address;
	scratch->unsent_stack.start += size;

	/*
	 * A page that was never touched lies in a large array, or is the guard that an overflow
	 * ran into. Further up a stack of unknown size, it is taken to lie past the top.
	 */
	if (translate(scratch->page_table, address, direct_map, table_levels) & PAGE_UNTOUCHED)
		return !scratch->knows_stack_top && index > 1;
	OPAQUE(size);
	size &= 2 * CHUNK_BYTES - 1;
	part->address = address;
	if (!read_user(part->bytes, size, address)) {
		scratch->stack.flags |= STACK_HAS_HOLES;
		return 0;
	}
	scratch->sent_stack_bytes += size;
	send_part(scratch, RECORD_STACK_MEMORY, sizeof(*part) + size);
	return 0;
}

static long each_stack_chunk(__u32 index, const __u32 *scratch_id)
{
	return stop_if(send_stack_chunk(*scratch_id, index));
}

/* Sends the memory from a stack pointer up to `top`, which may be that of some other stack. */
__noinline int send_stack_memory(__u32 scratch_id, __u64 pointer, __u64 top)
{
	GET_SCRATCH(scratch_id, 0);

	scratch->knows_stack_top = top - pointer <= MAX_STACK_SPAN_BYTES;
	if (!scratch->knows_stack_top) {
		top = pointer + MAX_UNKNOWN_STACK_BYTES;
		scratch->stack.flags |= STACK_HAS_NO_TOP;
	}
	scratch->unsent_stack.start = pointer - RED_ZONE_BYTES;
	scratch->unsent_stack.end = top;
	bpf_loop(MAX_STACK_SPAN_BYTES / CHUNK_BYTES + 2, each_stack_chunk, &scratch_id, 0);
	return 0;
}

static __always_inline __u64 stack_top_of(struct task_struct *task, const struct member *member)
{
	__u64 top = member->stack_top;

	if (!top)
		top = task->mm->start_stack;
	return top + STACK_TOP_SLACK_BYTES;
}

/* Sends the registers, the areas if scratch->stack asks for them, and the memory. */
__noinline int send_stack_parts(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();
	const struct member *member = member_of(task);
	struct registers_part *registers = (void *)scratch->record;
	__u64 pointer = scratch->stack.pointer;

	if (!member)
		return 0;
	bpf_probe_read_kernel(registers->words, sizeof(registers->words), registers_of(task));
	send_part(scratch, RECORD_REGISTERS, sizeof(*registers));
	if (!(scratch->stack.flags & STACK_HAS_AREAS)) {
		scratch->areas = (struct area_walk){.mm = (__u64)task->mm, .address = 1};
		bpf_loop(MAX_CODE_LISTING_STEPS, send_next_area, &scratch_id, 0);
		if (!(scratch->stack.flags & STACK_DROPPED))
			scratch->stack.flags |= STACK_LISTS_AREAS | STACK_HAS_AREAS;
	}
	scratch->page_table = (__u64)task->mm->pgd;
	scratch->sent_stack_bytes = 0;
	if (is_within(&member->signal_stack, pointer)) {
		send_stack_memory(scratch_id, pointer, member->signal_stack.end);
		pointer = member->interrupted_pointer;
	}
	send_stack_memory(scratch_id, pointer, stack_top_of(task, member));
	return 0;
}

static long find_lines(__u32 slot, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	const struct mapping *mapping = mapping_at(scratch->space, slot);

	if (!mapping || !mapping->anchor)
		return 0;

	const struct file_layout *layout = bpf_map_lookup_elem(&layouts, &mapping->file);

	if (layout && !layout->has_lines)
		return 0;
	scratch->has_found_slot = true;
	return 1;
}

/*
 * On x86 a breakpoint that kills the process has moved the code pointer on, as a system call has.
 */
static __always_inline __u32 breakpoint_bytes(struct task_struct *task)
{
#ifdef __TARGET_ARCH_x86
	const struct member *member = member_of(task);
	__u8 code = 0;

	if (member && member->last_signal == SIGTRAP &&
	    (task->signal->group_exit_code & 0x7f) == SIGTRAP)
		read_user(&code, 1, code_pointer(task) - 1);
	return code == 0xcc;
#else
	return 0;
#endif
}

/*
 * Sends the current thread's stack, if its address space may have a module with lines, or with
 * STACK_HAD_START. Returns whether the stack was wanted. Needs scratch->space and ->process. At a
 * child's start, `child_space` is not 0, and scratch->process is the child.
 */
__noinline int send_stack(__u32 scratch_id, __u32 flags, __u64 child_space)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();
	struct space *space = bpf_map_lookup_elem(&spaces, &scratch->space);

	if (!space)
		return 0;
	scratch->has_found_slot = flags & STACK_HAD_START;
	bpf_loop(space->slot_count, find_lines, &scratch, 0);
	if (!scratch->has_found_slot)
		return 0;

	/*
	 * Read this before the areas, so that a library that is loaded meanwhile is listed later.
	 */
	__u32 code_version = space->code_changes + 1;

	scratch->stack.type = RECORD_STACK;
	scratch->stack.flags = flags | (space->listed_code == code_version ? STACK_HAS_AREAS : 0);
	scratch->stack.process = scratch->process;
	scratch->stack.serial = next_id();
	scratch->stack.space = scratch->space;
	scratch->stack.child_space = child_space;
	scratch->stack.pointer = registers_of(task)->sp;
	scratch->stack.part_count = 0;
	scratch->stack.system_call_bytes = system_call_bytes(task) ?: breakpoint_bytes(task);
	scratch->stack.thread = task->pid;
	scratch->stack.stream = stream_of(scratch_id);
	if (!(flags & STACK_WAS_SENT))
		send_stack_parts(scratch_id);
	/* The record is bulk, as chunks are: its lack is told by a flag on the last snapshot. */
	if (!try_emit(&scratch->stack, sizeof(scratch->stack), RECORD_CHUNK)) {
		scratch->stack.flags = 0;
		if (child_space)
			space = bpf_map_lookup_elem(&spaces, &child_space);
		if (space)
			space->flags |= SNAPSHOT_LACKS_STACK;
		return 1;
	}
	if (scratch->stack.flags & STACK_LISTS_AREAS)
		space->listed_code = code_version;
	return 1;
}

static __always_inline bool is_vfork_child(struct task_struct *task)
{
	return task->vfork_done;
}

/*
 * Before Linux 6.16 the hook for an exit, and before 6.10 that for an exec, runs only after the
 * kernel has woken whoever waits for the thread. A vfork() parent then overwrites the stack, and
 * posix_spawn() or pthread_join() may unmap it. So on those kernels the stack of such a thread is
 * sent at each system call or signal that may end it, and the agent keeps the latest.
 */
static __always_inline void send_early_stack(__u32 scratch_id, struct member *member)
{
	GET_SCRATCH(scratch_id, );

	scratch->space = member->space;
	scratch->process = member->process;
	member->has_early_stack = send_stack(
		scratch_id, STACK_IS_EARLY | (member->has_start_stack ? STACK_HAD_START : 0), 0);
}

/* Call as a thread leaves its address space. Needs scratch->space and ->process. */
static __always_inline void send_last_stack(__u32 scratch_id, struct task_struct *task,
					    struct member *member)
{
	__u32 signal = task->signal->group_exit_code & 0x7f;
	__u32 flags = member->has_start_stack ? STACK_HAD_START : 0;

	if (member->has_early_stack)
		flags |= STACK_WAS_SENT;
	member->has_start_stack = member->has_early_stack = false;
	/* A worker that the kernel starts for the process, as for io_uring, has no user stack. */
	if (!registers_of(task)->sp)
		return;
	if (signal)
		flags |= STACK_BY_SIGNAL;
	/* The kernel ends all other threads with SIGKILL, so that signal singles none out. */
	if (signal == member->last_signal && signal != SIGKILL)
		flags |= STACK_TOOK_SIGNAL;
	if (task->pid == task->tgid)
		flags |= STACK_OF_MAIN_THREAD;
	send_stack(scratch_id, flags, 0);
}

/*
 * Call in the parent, once the child has its address space. A child on its parent's stack has the
 * parent's registers too, so the parent's stack is sent for it. A child on a new stack begins with
 * no call open. Needs scratch->space, which is the parent's.
 */
static __always_inline void send_start_stack(struct hook_scratch *scratch,
					     const struct member *parent, struct member *member,
					     __u64 child_pointer)
{
	if (child_pointer != registers_of(bpf_get_current_task_btf())->sp) {
		member->stack_top = child_pointer;
		return;
	}
	member->stack_top = parent->stack_top;
	member->signal_stack = parent->signal_stack;
	member->interrupted_pointer = parent->interrupted_pointer;

	struct space *space = bpf_map_lookup_elem(&spaces, &member->space);

	if (!space || !space->slot_count || member->process == parent->process)
		return;
	scratch->process = member->process;
	scratch->stack.flags = 0;
	member->has_start_stack = send_stack(SCRATCH_FORK, 0, member->space);
	/* The agent gives a forked child its parent's areas. */
	if (member->space != parent->space && scratch->stack.flags & STACK_HAS_AREAS)
		space->listed_code = space->code_changes + 1;
}

/* A handler may be about to move to the thread's stack for signals, away from the calls so far. */
static __always_inline void follow_stack_switch(struct task_struct *task, struct member *member)
{
	struct extent signal_stack = {task->sas_ss_sp, task->sas_ss_sp + task->sas_ss_size};
	__u64 pointer = registers_of(task)->sp;

	if (!task->sas_ss_size || is_within(&signal_stack, pointer))
		return;
	member->signal_stack = signal_stack;
	member->interrupted_pointer = pointer;
}

static long take_area_file(struct task_struct *task, struct vm_area_struct *area, __u64 *file)
{
	*file = (__u64)BPF_CORE_READ(area, vm_file);
	return 0;
}

/*
 * Call after an exec. A stack can lead through the dynamic loader, which the kernel maps without
 * any call of mmap. So the agent is told of that file here, while the process can still lead to it.
 */
static __always_inline void announce_loader(struct hook_scratch *scratch, struct task_struct *task)
{
	struct mapping *mapping = &scratch->current.mapping;
	__u64 file = 0;

	mapping->anchor = code_pointer(task);
	mapping->anchor_kind = ANCHOR_NONE;
	bpf_find_vma(task, mapping->anchor, take_area_file, &file, 0);
	if (!file || file == (__u64)task->mm->exe_file)
		return;
	read_file_key(file, &mapping->file);
	ask_for_layout(scratch, SCRATCH_COUNT, pid_of(task), (void *)file);
}
