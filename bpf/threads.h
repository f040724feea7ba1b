/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Listing the threads of a live address space with their registers, for a view; see
 * userspace/source/kernel/live_stacks.h.
 *
 * The kernel has saved the registers of every thread that is not on a CPU, so nothing needs to be
 * stopped. A task iterator could read them too, but would visit every thread on the machine, and
 * is slow to load. So this follows the process's own list, without a lock. Any thread may be freed
 * meanwhile, which is why each must prove to have the address space's memory.
 */
#pragma once

#include "members.h"
#include "surroundings.h"
#include "syscall.h"

#define PF_IO_WORKER 0x10

struct thread_state listed_threads[THREADS_PER_REQUEST];

/*
 * Not on the stack, so that the verifier does not follow its values through the loop. Nor static:
 * clang 14 would split it into variables whose types Linux 6.1 rejects.
 */
struct thread_listing thread_listing;

static __always_inline void read_thread(struct task_struct *thread, struct thread_state *state)
{
	struct pt_regs *registers =
		(void *)((__u64)BPF_CORE_READ(thread, stack) + thread_listing.registers_offset);
	bool is_running = BPF_CORE_READ(thread, flags) & PF_EXITING;

	state->id = BPF_CORE_READ(thread, pid);
	state->flags = state->id == (__u32)BPF_CORE_READ(thread, tgid) ? THREAD_IS_FIRST : 0;
	/* A thread counts a switch before it leaves its CPU, so this order misses no run. */
	if (bpf_core_field_exists(thread->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(thread, on_cpu))
		is_running = true;
	state->switches = BPF_CORE_READ(thread, nvcsw) + BPF_CORE_READ(thread, nivcsw);
	if (bpf_core_field_exists(thread->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(thread, on_cpu))
		is_running = true;
	if (bpf_probe_read_kernel(state->registers, sizeof(state->registers), registers))
		is_running = true;

	__u64 pointer = BPF_CORE_READ(registers, sp);

	if (is_running)
		state->flags |= THREAD_IS_RUNNING;
	if (BPF_CORE_READ(thread, flags) & PF_IO_WORKER || (!pointer && !is_running))
		state->flags |= THREAD_IS_WORKER;
	if (saved_call_number(registers) >= 0)
		state->flags |= THREAD_IS_IN_SYSTEM_CALL;
	if (pointer - BPF_CORE_READ(thread, sas_ss_sp) < BPF_CORE_READ(thread, sas_ss_size))
		state->flags |= THREAD_IS_ON_SIGNAL_STACK;
}

static long list_next_thread(__u32 index, void *context)
{
	struct thread_listing *listing = &thread_listing;
	struct task_struct *thread =
		(void *)(listing->link - bpf_core_field_offset(struct task_struct, thread_node));
	__u64 count = listing->count;

	if (!listing->link || listing->link == listing->head || count >= THREADS_PER_REQUEST)
		return 1;
	listing->link = kernel_word(listing->link);
	if ((__u64)BPF_CORE_READ(thread, mm) != listing->mm)
		return 0;
	if (listing->to_skip) {
		listing->to_skip--;
		return 0;
	}
	OPAQUE(count);
	read_thread(thread, &listed_threads[count & (THREADS_PER_REQUEST - 1)]);
	listing->count++;
	return 0;
}

/* Returns how many of `listed_threads` it has filled. */
static __always_inline int list_threads(const struct space *space, __u64 to_skip)
{
	struct task_struct *self = bpf_get_current_task_btf();
	struct thread_listing *listing = &thread_listing;

	if (!space->mm)
		return 0;
	listing->mm = space->mm;
	listing->head = space->signal + bpf_core_field_offset(struct signal_struct, thread_head);
	listing->link = kernel_word(listing->head);
	listing->registers_offset =
		address_of(registers_of(self)) - (__u64)BPF_CORE_READ(self, stack);
	listing->to_skip = to_skip;
	listing->count = 0;
	bpf_loop(MAX_THREADS, list_next_thread, NULL, 0);
	return listing->count;
}
