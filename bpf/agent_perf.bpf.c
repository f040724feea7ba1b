// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The hooks of agent.bpf.c, attached through perf, which always turns preemption off.
 *
 * The agent opens each of its objects with the skeleton of agent.bpf.c. So all must have the same
 * programs by name, and the same maps and globals. This is an object of its own because a kernel
 * function such as bpf_task_from_pid() makes libbpf read all of the kernel's types, which slows
 * each start.
 */
#include "programs.h"

/* A program that returned 0 would hide the event from every other user of perf on the machine. */
#define PASS_EVENT_ON 1

extern struct task_struct *bpf_task_from_pid(int pid) __ksym;
extern void bpf_task_release(struct task_struct *task) __ksym;

SEC("tracepoint/sched/sched_process_fork")
int on_fork(struct trace_event_raw_sched_process_fork *event)
{
	/* The child cannot be gone, since it has yet to run. */
	struct task_struct *child = bpf_task_from_pid(event->child_pid);

	if (child) {
		follow_fork(child);
		bpf_task_release(child);
	}
	return PASS_EVENT_ON;
}

/* A forked child is about to run. The scheduler has preemption off here, so perf is not needed. */
SEC("raw_tp/sched_exit_tp")
int on_birth(void *context)
{
	return follow_birth();
}

SEC("tracepoint/sched/sched_process_exec")
int on_exec(void *event)
{
	dispatch_exec(event);
	return PASS_EVENT_ON;
}

/* Also attached to sched_prepare_exec. */
SEC("tracepoint/sched/sched_process_exit")
int on_leave(void *event)
{
	dispatch_leaving(event);
	return PASS_EVENT_ON;
}

SEC("tracepoint/mmap_lock/mmap_lock_start_locking")
int on_mmap_lock(struct trace_event_raw_mmap_lock *event)
{
	dispatch_mmap_lock(event, (__u64)event->mm);
	return PASS_EVENT_ON;
}

SEC("tracepoint/mmap/vm_unmapped_area")
int on_room_found(struct trace_event_raw_vm_unmapped_area *event)
{
	follow_room_found(event->addr);
	return PASS_EVENT_ON;
}

SEC("tracepoint/raw_syscalls/sys_enter")
int on_call(struct trace_event_raw_sys_enter *event)
{
	dispatch_system_call(event, event->id);
	return PASS_EVENT_ON;
}

SEC("tracepoint/signal/signal_deliver")
int on_signal(struct trace_event_raw_signal_deliver *event)
{
	dispatch_signal(event, event->sig, event->sa_handler);
	return PASS_EVENT_ON;
}

/* These two are not attached: other programs jump to them. See dispatch.h. */

SEC("tracepoint")
int file_jobs(void *event)
{
	do_file_job(event);
	return PASS_EVENT_ON;
}

SEC("tracepoint")
int snapshot_jobs(void *event)
{
	do_snapshot_job(event);
	return PASS_EVENT_ON;
}
