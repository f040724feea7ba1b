// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The agent's hooks. They follow one process tree, and copy its counters out of each address space
 * just before the counters vanish, or get mixed with counts that are not the process's own.
 *
 * The obvious way, to tell the agent and let it read the memory, fails because a hook cannot make
 * the process wait: the memory is gone by the time the agent runs. So the hooks do the copying,
 * into a ring buffer. Each copy is called a snapshot, and the event that calls for it is its moment
 * (enum moment in records.h).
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
 * Where two programs do one job, the agent loads whichever the kernel takes.
 */
#include "calls.h"
#include "cgroup.h"
#include "mmaps.h"
#include "newcomers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define SIGNAL_GROUP_EXIT 0x4

/*
 * Not attached to any event: the agent runs this itself as it starts, so the current task is the
 * agent. Learns the agent's pid namespace and mounts, and how to read page tables (see pages.h).
 */
SEC("raw_tp")
int calibrate(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	pid_level = task->thread_pid->level;
	remember_agent_mounts(task);
#ifdef __TARGET_ARCH_x86
	find_direct_map(task, context);
#endif
	return 0;
}

/* Runs in the parent, for a new thread as well as for a new process, before the child can run. */
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf(), *child = (void *)context[1];
	struct member *parent = current_member(SCRATCH_FORK);

	if (!parent) {
		if (follows_cgroup && is_in_cgroup(SCRATCH_FORK, cgroup_of(child)))
			admit(SCRATCH_FORK, child,
			      child->tgid != task->tgid &&
				      BPF_CORE_READ(child, mm) == BPF_CORE_READ(task, mm));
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
	/* A thread or a vfork() child counts in the same memory, so it needs no baseline. */
	if (BPF_CORE_READ(child, mm) == BPF_CORE_READ(task, mm)) {
		join_space(member, parent->space);
		return 0;
	}

	GET_SCRATCH(SCRATCH_FORK, 0);
	if (!space)
		return 0;
	scratch->space = parent->space;
	scratch->process = parent->process;
	copy_space(scratch, task, space, member);
	if (member->needs_baseline)
		__sync_fetch_and_add(&children_without_baseline, 1);
	return 0;
}

/* Fires in the process that wrote to cgroup.procs or cgroup.threads, before that write returns. */
SEC("tp_btf/cgroup_attach_task")
int on_move(__u64 *context)
{
	struct cgroup *destination = (void *)context[0];
	struct task_struct *task = (void *)context[2];
	struct cgroup *unified = (void *)cgroup_of(task);

	/* The hierarchies of cgroup v1 use the same ids for other cgroups. */
	if (BPF_CORE_READ(destination, root) == BPF_CORE_READ(unified, root) &&
	    is_in_cgroup(SCRATCH_MOVE, address_of(destination)))
		admit(SCRATCH_MOVE, task, BPF_CORE_READ(task, vfork_done) != NULL);
	return 0;
}

/*
 * Takes a forked child's baseline: the counts that the child has inherited, copied before it first
 * runs. The parent's memory would not do, since the parent's other threads go on counting during
 * the fork.
 */
static __always_inline int take_baseline(void)
{
	struct member *member =
		children_without_baseline ? member_of(bpf_get_current_task_btf()) : NULL;

	if (!member || !member->needs_baseline)
		return 0;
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

SEC("raw_tp/sched_exit_tp")
int on_birth(void *context)
{
	return take_baseline();
}

SEC("fexit/schedule_tail")
int on_birth_traced(void *context)
{
	return take_baseline();
}

/* Runs when an exec is about to replace the old program, whose memory is still there. */
static __always_inline int prepare_exec(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = current_member(SCRATCH_PREPARE_EXEC);

	if (!member)
		return 0;

	GET_SCRATCH(SCRATCH_PREPARE_EXEC, 0);
	forget_exec_call(member);
	leave_space(SCRATCH_PREPARE_EXEC, scratch, task, member, MOMENT_EXEC);
	return 0;
}

SEC("raw_tp/sched_prepare_exec")
int on_prepare_exec(void *context)
{
	return prepare_exec();
}

SEC("fentry/begin_new_exec")
int on_prepare_exec_traced(void *context)
{
	return prepare_exec();
}

/* Runs when an exec has succeeded, before the new program's first instruction. */
SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = current_member(SCRATCH_EXEC);

	if (!member)
		return 0;

	GET_SCRATCH(SCRATCH_EXEC, 0);
	scratch->process = member->process;
	report_program(SCRATCH_EXEC, true);
	/* The thread still has its old address space, so prepare_exec() was missed. */
	if (member->space)
		count_lost_state();
	if (copies_counters)
		member->space = start_space(scratch, task);
	member->loading_slot = 0;
	member->pid_caller = 0;
	member->merge_size = 0;
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = current_member(SCRATCH_EXIT);

	if (!member)
		return 0;

	GET_SCRATCH(SCRATCH_EXIT, 0);
	if (copies_counters) {
		end_failed_exec(SCRATCH_EXIT, member);
		leave_space(SCRATCH_EXIT, scratch, task, member, MOMENT_EXIT);
	}

	/* Uncount the thread only after the snapshot, so that the exit record comes last. */
	struct thread_group *group = bpf_map_lookup_elem(&groups, &member->process);
	struct signal_struct *signal = task->signal;
	struct exit_record record = {0};

	if (!group)
		return 0;
	__sync_fetch_and_add(&group->cpu_ns, task->se.sum_exec_runtime);
	if (__sync_fetch_and_sub(&group->threads, 1) != 1)
		return 0;
	fill_head(&record.head, RECORD_EXIT, task, member->process);
	record.cpu_ns = group->cpu_ns;
	record.peak_pages = signal->maxrss;
	if (signal->flags & SIGNAL_GROUP_EXIT)
		record.status = signal->group_exit_code;
	else
		record.status = task->group_leader->exit_code;
	record.out_of_memory = BPF_CORE_READ(signal, oom_mm) != NULL;
	emit(&record, sizeof(record), RECORD_EXIT);
	bpf_map_delete_elem(&groups, &member->process);
	return 0;
}

/*
 * Fires before mmap and munmap change anything. Before Linux 6.16, sched_process_exit comes after
 * the memory is gone, so this hook also takes the snapshot of an exiting task.
 */
SEC("raw_tp/mmap_lock_start_locking")
int on_mmap_lock(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum call call = current_call(task);
	bool is_exiting = task->flags & PF_EXITING;

	if (!is_exiting && call != CALL_MMAP && call != CALL_MUNMAP)
		return 0;

	struct member *member = current_member(SCRATCH_MMAP);
	struct space *space = member ? bpf_map_lookup_elem(&spaces, &member->space) : NULL;
	__u64 arguments[5];

	if (!space || context[0] != (__u64)BPF_CORE_READ(task, mm))
		return 0;

	GET_SCRATCH(SCRATCH_MMAP, 0);
	if (is_exiting) {
		end_failed_exec(SCRATCH_MMAP, member);
		leave_space(SCRATCH_MMAP, scratch, task, member, MOMENT_EXIT);
		return 0;
	}
	read_arguments(task, arguments);
	scratch->space = member->space;
	scratch->process = member->process;
	scratch->window = (struct extent){arguments[0], PAGE_UP(arguments[0] + arguments[1])};
	if (call == CALL_MUNMAP)
		follow_munmap(task, member, space, arguments);
	else
		follow_mmap(scratch, task, member, space, arguments);
	return 0;
}

/*
 * Notes the address that the kernel has chosen for a merge's mapping (see stock.h). The address is
 * needed if the process ends in the middle of the merge, and so never calls munmap.
 */
SEC("raw_tp/vm_unmapped_area")
int on_room_found(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);
	struct space *space = member ? bpf_map_lookup_elem(&spaces, &member->space) : NULL;

	if (space && space->merge.thread == (__u32)task->pid && !space->merge.address)
		space->merge.address = context[0];
	return 0;
}

/* Runs for every system call on the machine. For most calls it returns after one table lookup. */
SEC("raw_tp/sys_enter")
int on_call(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum call call = call_of(task, context[1]);
	struct member *member =
		call >= CALL_GETPID || threads_in_exec ? current_member(SCRATCH_CALL) : NULL;

	if (!member)
		return 0;
	if (member->has_called_exec)
		end_failed_exec(SCRATCH_CALL, member);

	struct space *space =
		call >= CALL_GETPID ? bpf_map_lookup_elem(&spaces, &member->space) : NULL;

	if (!space || !space->slot_count)
		return 0;

	GET_SCRATCH(SCRATCH_CALL, 0);
	space->birth_stack = 0;
	scratch->space = member->space;
	scratch->process = member->process;
	scratch->caller = member->pid_caller;
	member->pid_caller = call == CALL_GETPID ? leaf_caller(task) : 0;

	enum moment moment = follow_call(scratch, task, space, call);

	if (moment != MOMENT_COUNT)
		snapshot_at_call(scratch, task, member, space, moment);
	return 0;
}

/*
 * Notes that a signal handler begins. A handler can raise counters in the middle of a dump, a merge
 * or a reset by the stock runtime.
 */
SEC("raw_tp/signal_deliver")
int on_signal(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);
	struct space *space = member ? bpf_map_lookup_elem(&spaces, &member->space) : NULL;
	__u64 handler = 0;

	if (!space || !space->slot_count)
		return 0;
	/* The handler's address is the first field of `struct k_sigaction`. */
	bpf_probe_read_kernel(&handler, sizeof(handler), (void *)context[2]);
	if (handler <= HANDLER_IGNORE)
		return 0;
	__sync_fetch_and_add(&space->signals, 1);
	if (may_be_in_fork(task, space))
		emit_signal(task, member, space);
	return 0;
}

/*
 * Takes in the threads of the processes that were running before the agent, which has listed those
 * processes in `seeds`. Also lists the files of newcomers that have come to no hook yet.
 */
SEC("iter/task")
int adopt(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || (task->flags & PF_EXITING))
		return 0;
	if (follows_cgroup && open_invitations)
		list_idle_newcomer(task);

	__u32 pid = pid_of(task);
	const struct seed *seed = bpf_map_lookup_elem(&seeds, &pid);

	if (!seed || seed->start_code != task->mm->start_code ||
	    !claim_process(task, seed->process))
		return 0;

	struct member *member = create_member(task);

	if (!member || !join_process(member, seed->process))
		return 0;
	join_space(member, seed->space);
	member->mounts = mounts_key_of(task);

	struct space *space = bpf_map_lookup_elem(&spaces, &seed->space);

	if (space)
		space->flags |= SNAPSHOT_ADOPTED |
				(has_other_mounts(task) ? SNAPSHOT_STARTED_IN_OTHER_MOUNTS : 0);
	return 0;
}
