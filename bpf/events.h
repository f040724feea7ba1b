/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the agent does at each event in a thread's life. The programs of agent.bpf.c call these
 * functions, directly or through dispatch.h. Those that a program calls directly return 0.
 */
#pragma once

#include "calls.h"
#include "cgroup.h"
#include "mmaps.h"
#include "newcomers.h"

#define SIGNAL_GROUP_EXIT 0x4

/* Runs in the parent, for a new thread as well as for a new process, before the child can run. */
static __always_inline int follow_fork(struct task_struct *child)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *parent = current_member(SCRATCH_FORK);

	if (!parent) {
		if (FOLLOWS_CGROUP && is_in_cgroup(SCRATCH_FORK, cgroup_of(child)))
			admit(SCRATCH_FORK, child,
			      child->tgid != task->tgid && child->mm == task->mm);
		return 0;
	}

	struct member *member = create_member(child);

	if (!member)
		return 0;
	member->mounts = parent->mounts;

	struct space *space = bpf_map_lookup_elem(&spaces, &parent->space);

	if (space)
		space->birth_stack = 0;
	if (child->tgid != task->tgid)
		start_process(child, member, parent->process);
	else if (!join_process(member, parent->process))
		return 0;

	GET_SCRATCH(SCRATCH_FORK, 0);
	if (!space)
		return 0;
	scratch->space = parent->space;
	scratch->process = parent->process;
	/* A thread or a vfork() child counts in the same memory, so it needs no baseline. */
	if (child->mm == task->mm)
		join_space(member, parent->space);
	else
		copy_space(scratch, task, space, child, member);
	if (member->needs_baseline)
		__sync_fetch_and_add(&children_without_baseline, 1);
	send_start_stack(scratch, parent, member, registers_of(child)->sp);
	return 0;
}

/*
 * Takes a forked child's baseline: the counts that the child has inherited, copied before it first
 * runs. The parent's memory would not do, since the parent's other threads go on counting during
 * the fork.
 */
static __always_inline int take_baseline(struct member *member)
{
	member->needs_baseline = false;
	__sync_fetch_and_sub(&children_without_baseline, 1);

	GET_SCRATCH(SCRATCH_BIRTH, 0);
	scratch->space = member->space;
	scratch->process = member->process;
	take_snapshot(SCRATCH_BIRTH, MOMENT_BIRTH, 0);

	struct space *space = bpf_map_lookup_elem(&spaces, &member->space);

	if (space)
		space->awaits_baseline = false;
	return 0;
}

/* Runs when an exec has succeeded, before the new program's first instruction. */
static __always_inline int follow_exec(struct task_struct *task, struct member *member)
{
	GET_SCRATCH(SCRATCH_EXEC, 0);
	scratch->process = member->process;
	report_program(SCRATCH_EXEC, true);
	/* The thread still has its old address space, so follow_leaving() was missed. */
	if (member->space)
		count_lost_state();
	if (copies_counters)
		member->space = start_space(scratch, task);
	member->loading_slot = 0;
	member->pid_caller = 0;
	member->merge_size = 0;
	member->stack_top = 0;
	member->signal_stack.end = 0;
	return 0;
}

/* Call after the thread has left its address space, so that the exit record comes last. */
static __always_inline void leave_process(struct task_struct *task, const struct member *member)
{
	GET_SCRATCH(SCRATCH_LEAVE, );
	struct thread_group *group = bpf_map_lookup_elem(&groups, &member->process);
	struct signal_struct *signal = task->signal;
	struct exit_record *record = (void *)scratch->record;

	if (!group)
		return;
	__sync_fetch_and_add(&group->cpu_ns, task->se.sum_exec_runtime);
	if (__sync_fetch_and_sub(&group->threads, 1) != 1)
		return;
	fill_head(&record->head, RECORD_EXIT, task, member->process);
	record->cpu_ns = group->cpu_ns;
	record->peak_pages = signal->maxrss;
	if (signal->flags & SIGNAL_GROUP_EXIT)
		record->status = signal->group_exit_code;
	else
		record->status = task->group_leader->exit_code;
	record->out_of_memory = BPF_CORE_READ(signal, oom_mm) != NULL;
	emit(record, sizeof(*record), RECORD_EXIT);
	bpf_map_delete_elem(&groups, &member->process);
}

/* The thread is exiting, or an exec is about to replace its memory, which is still there. */
static __always_inline void leave_program(__u32 scratch_id, struct task_struct *task,
					  struct member *member)
{
	GET_SCRATCH(scratch_id, );
	bool is_exiting = task->flags & PF_EXITING;

	if (is_exiting)
		end_failed_exec(scratch_id, member);
	else
		forget_exec_call(member);
	leave_space(scratch_id, scratch, task, member, is_exiting ? MOMENT_EXIT : MOMENT_EXEC);
}

/* Runs as a thread exits, and before an exec replaces its memory. */
static __always_inline void follow_leaving(__u32 scratch_id, struct task_struct *task,
					   struct member *member)
{
	if (copies_counters)
		leave_program(scratch_id, task, member);
	/* The hook for mmap_lock sees only the memory go. */
	if (task->flags & PF_EXITING && scratch_id == SCRATCH_LEAVE)
		leave_process(task, member);
}

/* Runs before an mmap or a munmap changes anything. `call` says which it is. */
static __always_inline void follow_mapping_call(struct task_struct *task, struct member *member,
						enum call call)
{
	GET_SCRATCH(SCRATCH_MMAP, );
	struct space *space = bpf_map_lookup_elem(&spaces, &member->space);
	__u64 arguments[5];

	if (!space)
		return;
	begin_mapping_call(scratch, task, member, arguments);
	if (call == CALL_MUNMAP)
		follow_munmap(task, member, space, arguments);
	else
		follow_placed_mmap(scratch, task, member, space, arguments);
}

/*
 * Notes the address that the kernel has chosen for a merge's mapping (see stock.h). The address is
 * needed if the process ends in the middle of the merge, and so never calls munmap.
 */
static __always_inline int follow_room_found(__u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);
	struct space *space = member ? bpf_map_lookup_elem(&spaces, &member->space) : NULL;

	if (space && space->merge.thread == (__u32)task->pid && !space->merge.address)
		space->merge.address = address;
	return 0;
}

/* Runs as a system call begins: one that is followed, or the first after a call of exec. */
static __always_inline int follow_system_call(struct task_struct *task, struct member *member,
					      enum call call)
{
	if (member->has_called_exec)
		end_failed_exec(SCRATCH_CALL, member);

	struct space *space =
		call >= CALL_GETPID ? bpf_map_lookup_elem(&spaces, &member->space) : NULL;

	if (!space || !space->slot_count)
		return 0;
	/* Only a thread that is not the first can be joined. */
	if (leaves_late && (call == CALL_EXIT || call == CALL_EXEC) &&
	    (is_vfork_child(task) || (call == CALL_EXIT && task->pid != task->tgid)))
		send_early_stack(SCRATCH_CALL, member);
	if (call == CALL_EXIT)
		return 0;

	GET_SCRATCH(SCRATCH_CALL, 0);
	/* clang's fork wrapper calls getpid() in the child, before it resets. */
	if (call != CALL_GETPID)
		space->has_made_call = true;
	scratch->space = member->space;
	scratch->process = member->process;
	scratch->caller = member->pid_caller;
	member->pid_caller = call == CALL_GETPID ? leaf_caller(task) : 0;

	enum moment moment = follow_call(call);

	if (moment != MOMENT_COUNT)
		snapshot_at_call(scratch, task, member, space, moment);
	return 0;
}

/*
 * Notes that a thread enters a signal handler. That can raise counters in the middle of a dump, a
 * merge or a reset by the stock runtime.
 */
static __always_inline int follow_handler(struct task_struct *task, struct member *member)
{
	struct space *space = bpf_map_lookup_elem(&spaces, &member->space);

	if (!space || !space->slot_count)
		return 0;
	follow_stack_switch(task, member);
	__sync_fetch_and_add(&space->signals, 1);
	if (!space->birth_stack)
		return 0;
	emit_signal(task, member, space);
	/* From this stack the agent learns that fork() had returned, or else reports a loss. */
	if (state_of_child(task, space) != CHILD_NEW)
		space->birth_stack = 0;
	return 0;
}
