/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Passing events on to two shared programs, so that the kernel verifies most code only once.
 *
 * A function is verified anew in each program that calls it, and the command waits for all of
 * that. Most hooks may take a snapshot, and two may meet a new file; these are the larger part of
 * the code. So each hook only decides whether its event matters. If so, it leaves a job in the
 * thread's storage, and jumps to a shared program by a tail call, which does not return.
 *
 * A tail call cannot change the program's type. So a hook of another type than the shared programs'
 * calls its function in events.h directly.
 *
 * Each shared program must have a tail call of its own. Otherwise Linux 6.13 and later give it one
 * stack for each CPU, in place of the thread's. That suits only a program that is never under way
 * twice on a CPU, and these can be, for different hooks.
 */
#pragma once

#include "events.h"

enum job {
	/* For SHARED_FILES. */
	JOB_EXEC,
	JOB_MMAP,
	/* For SHARED_SNAPSHOTS. */
	JOB_BIRTH,
	JOB_LEAVE,	 /* the detail is the hook's enum scratch_id */
	JOB_MAPPING,	 /* the detail is an enum call */
	JOB_CALL,	 /* likewise */
	JOB_HANDLER,	 /* a signal handler is about to begin */
	JOB_EARLY_STACK, /* a signal without a handler may end the thread */
};

/* The agent fills this in, by enum shared_program. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, SHARED_COUNT);
	__type(key, __u32);
	__type(value, __u32);
} shared_programs SEC(".maps");

/* Returns only if the tail call fails. */
static __always_inline void pass_on(void *context, struct member *member, enum job job,
				    __u32 detail)
{
	member->job = job;
	member->job_detail = detail;
	bpf_tail_call(context, &shared_programs, job <= JOB_MMAP ? SHARED_FILES : SHARED_SNAPSHOTS);
	count_lost_state();
}

static __always_inline void do_file_job(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (!member)
		count_lost_state();
	else if (member->job == JOB_EXEC)
		follow_exec(task, member);
	else if (copies_counters && follow_mmap(task, member))
		pass_on(context, member, JOB_MAPPING, CALL_MMAP);
}

static __always_inline void do_snapshot_job(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (!member) {
		/* This finds no program, and returns. The top of this file says why it is here. */
		bpf_tail_call(context, &shared_programs, SHARED_COUNT);
		return count_lost_state();
	}

	__u32 job = member->job, detail = member->job_detail;

	if (job == JOB_LEAVE)
		follow_leaving(detail, task, member);
	else if (!copies_counters)
		return;
	else if (job == JOB_CALL)
		follow_system_call(task, member, detail);
	else if (job == JOB_MAPPING)
		follow_mapping_call(task, member, detail);
	else if (job == JOB_BIRTH)
		take_baseline(member);
	else if (job == JOB_HANDLER)
		follow_handler(task, member);
	else if (leaves_late)
		send_early_stack(SCRATCH_SIGNAL, member);
}

/* Runs at every context switch. Returns the current thread's storage if it needs a baseline. */
static __always_inline struct member *newborn_member(void)
{
	if (!children_without_baseline)
		return NULL;
	if (storage_can_be_busy)
		check_storage(SCRATCH_BIRTH);

	struct member *member = member_of(bpf_get_current_task_btf());

	return member && member->needs_baseline ? member : NULL;
}

/* For a hook that cannot reach the shared programs. */
static __always_inline int follow_birth(void)
{
	struct member *member = newborn_member();

	return member ? take_baseline(member) : 0;
}

static __always_inline void dispatch_birth(void *context)
{
	struct member *member = newborn_member();

	if (member)
		pass_on(context, member, JOB_BIRTH, 0);
}

static __always_inline void dispatch_exec(void *context)
{
	struct member *member = current_member(SCRATCH_EXEC);

	if (member)
		pass_on(context, member, JOB_EXEC, 0);
}

static __always_inline void dispatch_leaving(void *context)
{
	struct member *member = current_member(SCRATCH_LEAVE);

	if (member)
		pass_on(context, member, JOB_LEAVE, SCRATCH_LEAVE);
}

/*
 * Whether an exec is past the point where it could fail, and is about to drop the old memory. Only
 * then does a thread hold this lock for writing.
 */
static __always_inline bool is_replacing_memory(struct task_struct *task)
{
	return (__u64)task->signal->exec_update_lock.owner.counter == address_of(task);
}

/*
 * Runs when a thread is about to lock the address space `mm`, and so before mmap and munmap change
 * anything. An exit and an exec take that lock too, just before the memory goes. That stands in for
 * two tracepoints: sched_process_exit, which comes too late before Linux 6.16, and
 * sched_prepare_exec, which is new in 6.10.
 */
static __always_inline void dispatch_mmap_lock(void *context, __u64 mm)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum call call = current_call(task);
	bool is_exiting = task->flags & PF_EXITING;
	bool is_in_exec = lacks_prepare_exec && call == CALL_EXEC;

	if (!is_exiting && !is_in_exec && call != CALL_MMAP && call != CALL_MUNMAP)
		return;

	struct member *member = current_member(SCRATCH_MMAP);

	if (!member || !member->space || mm != (__u64)task->mm)
		return;
	if (is_exiting || is_in_exec) {
		if (is_exiting || is_replacing_memory(task))
			pass_on(context, member, JOB_LEAVE, SCRATCH_MMAP);
	} else if (call == CALL_MMAP) {
		pass_on(context, member, JOB_MMAP, 0);
	} else {
		pass_on(context, member, JOB_MAPPING, CALL_MUNMAP);
	}
}

/*
 * Whether follow_system_call() would do nothing with a read or a write, which are the commonest of
 * the followed calls: no stock runtime is using a file, and the call begins no profile.
 */
static __always_inline bool is_plain_transfer(struct task_struct *task, const struct member *member,
					      enum call call)
{
	if ((call != CALL_READ && call != CALL_WRITE) || member->has_called_exec ||
	    member->pid_caller)
		return false;

	const struct space *space = bpf_map_lookup_elem(&spaces, &member->space);
	__u64 arguments[5];

	if (!space || !space->slot_count)
		return true;
	/* Only the first read of a dump's file matters. */
	if (call == CALL_READ && space->dump.file)
		return true;
	if (!space->has_made_call || space->dump.thread || space->dump.file || space->salvaged_file)
		return false;
	if (call == CALL_READ)
		return true;
	read_arguments(task, arguments);
	return arguments[2] < formats.least_merge_bytes || !is_profile_at(arguments[1]);
}

/*
 * Does all that follow_system_call() would do with a getpid(), if no dump has a file open. libgcov
 * calls it before it opens each file. Returns whether that was so.
 */
static __always_inline bool note_plain_getpid(struct task_struct *task, struct member *member,
					      enum call call)
{
	if (call != CALL_GETPID || member->has_called_exec)
		return false;

	const struct space *space = bpf_map_lookup_elem(&spaces, &member->space);

	if (!space || !space->slot_count)
		return true;
	if (space->dump.thread)
		return false;
	member->pid_caller = leaf_caller(task);
	return true;
}

/* Runs for every system call on the machine. For most calls it returns after one table lookup. */
static __always_inline void dispatch_system_call(void *context, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum call call = call_of(task, number);
	struct member *member =
		call >= CALL_GETPID || threads_in_exec ? current_member(SCRATCH_CALL) : NULL;

	if (member && (call >= CALL_GETPID || member->has_called_exec) &&
	    !is_plain_transfer(task, member, call) && !note_plain_getpid(task, member, call))
		pass_on(context, member, JOB_CALL, call);
}

static __always_inline void dispatch_signal(void *context, __u32 number, __u64 handler)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (!member)
		return;
	member->last_signal = handler ? 0 : number;
	if (handler > HANDLER_IGNORE)
		pass_on(context, member, JOB_HANDLER, 0);
	else if (leaves_late && !handler && is_vfork_child(task))
		pass_on(context, member, JOB_EARLY_STACK, 0);
}
