// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The agent's hooks. They follow one process tree, and copy its counters out of each address space
 * just before the counters vanish, or get mixed with counts that are not the process's own.
 *
 * The obvious way, to tell the agent and let it read the memory, fails because a hook cannot make
 * the process wait: the memory is gone by the time the agent runs. So the hooks do the copying,
 * into a ring buffer. Each copy is called a snapshot, and the event that calls for it is its moment
 * (enum moment in records.h). They also copy a thread's stack where it ends or forks; see stacks.h.
 *
 * The hooks keep these states:
 *
 *   members    for each thread of the tree, its process and its address space
 *   groups     for each process, how many of its threads are left
 *   spaces     for each address space, its users and what its stock runtime is doing
 *   mappings   for each address space, the files in it that may have counters
 *   layouts    for each file, where its counters are; the agent fills this in
 *
 * A thread belongs to the tree when it has task storage: an entry in `members`, which the kernel
 * keeps with the thread itself. A new thread gets that storage if its parent has it, so pid
 * namespaces, daemons and reused pids make no difference. Every hook first asks for that storage,
 * and reads nothing of a task that has none. A process that enters the agent's cgroup from outside,
 * called a newcomer, gets its storage through newcomers.h.
 *
 * The hooks here are small. Most pass their work on to a shared program; see dispatch.h.
 *
 * Every `for` loop is unrolled, because Linux 6.1 rejects some of the ways to lay a loop out.
 *
 * No hook may be preempted. While a program is under way on a CPU, the kernel skips it for every
 * other thread there, so one preempted hook would lose the events of a whole time slice. This file
 * uses raw tracepoints, which are the cheapest, but can be preempted from Linux 7.0 on. The agent
 * then loads agent_perf.bpf.c instead; see userspace/source/kernel/hook_plan.h.
 */
#include "programs.h"

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *context)
{
	return follow_fork((void *)context[1]);
}

/* A forked child is about to run. */
SEC("raw_tp/sched_exit_tp")
int on_birth(void *context)
{
	dispatch_birth(context);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
	dispatch_exec(context);
	return 0;
}

/* Also attached to sched_prepare_exec. */
SEC("raw_tp/sched_process_exit")
int on_leave(void *context)
{
	dispatch_leaving(context);
	return 0;
}

SEC("raw_tp/mmap_lock_start_locking")
int on_mmap_lock(__u64 *context)
{
	dispatch_mmap_lock(context, context[0]);
	return 0;
}

SEC("raw_tp/vm_unmapped_area")
int on_room_found(__u64 *context)
{
	return follow_room_found(context[0]);
}

SEC("raw_tp/sys_enter")
int on_call(__u64 *context)
{
	dispatch_system_call(context, context[1]);
	return 0;
}

SEC("raw_tp/signal_deliver")
int on_signal(__u64 *context)
{
	__u64 handler = 0;

	/* The handler's address is the first field of `struct k_sigaction`. */
	bpf_probe_read_kernel(&handler, sizeof(handler), (void *)context[2]);
	dispatch_signal(context, context[0], handler);
	return 0;
}

/* These two are not attached: other programs jump to them. See dispatch.h. */

SEC("raw_tp")
int file_jobs(void *context)
{
	do_file_job(context);
	return 0;
}

SEC("raw_tp")
int snapshot_jobs(void *context)
{
	do_snapshot_job(context);
	return 0;
}
