/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs that agent.bpf.c and agent_perf.bpf.c have in common. */
#pragma once

#include "dispatch.h"
#include "requests.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/*
 * Not attached to any event: the agent runs this itself as it starts, so the current task is the
 * agent. Learns the agent's pid namespace and mounts, and how to read page tables and the
 * page cache (see pages.h and page_cache.h).
 */
SEC("raw_tp")
int calibrate(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	pid_level = task->thread_pid->level;
	remember_agent_mounts(task);
	find_direct_map(task, context);
	if (copies_counters)
		find_page_array(task, context);
	return 0;
}

/* Not attached either: the agent runs this to read and write the maps. See requests.h. */
SEC("raw_tp")
int serve(void *context)
{
	return serve_request();
}

/*
 * These two stand in for on_birth() before Linux 6.15. The scheduler has preemption off at the
 * first, as it has at that tracepoint.
 */

SEC("fentry/schedule_tail")
int on_birth_at_entry(void *context)
{
	return follow_birth();
}

SEC("fexit/schedule_tail")
int on_birth_at_return(void *context)
{
	return follow_birth();
}

/*
 * Fires in the process that wrote to cgroup.procs or cgroup.threads, before that write returns. One
 * lock covers every move on the machine, so no second event can come while this one is preempted.
 */
SEC("tp_btf/cgroup_attach_task")
int on_move(__u64 *context)
{
	struct cgroup *destination = (void *)context[0];
	struct task_struct *task = (void *)context[2];
	struct cgroup *unified = (void *)cgroup_of(task);

	/* The hierarchies of cgroup v1 use the same ids for other cgroups. */
	if (FOLLOWS_CGROUP && BPF_CORE_READ(destination, root) == BPF_CORE_READ(unified, root) &&
	    is_in_cgroup(SCRATCH_MOVE, address_of(destination)))
		admit(SCRATCH_MOVE, task, BPF_CORE_READ(task, vfork_done) != NULL);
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
	if (FOLLOWS_CGROUP && open_invitations)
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

	if (!space)
		return 0;
	space->flags |=
		SNAPSHOT_ADOPTED | (has_other_mounts(task) ? SNAPSHOT_STARTED_IN_OTHER_MOUNTS : 0);
	set_owner(space, task);
	return 0;
}
