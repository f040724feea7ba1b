/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Making a thread a member of the tree, of a process and of an address space. */
#pragma once

#include "ring.h"

#define PF_EXITING 0x4

/* Returns the task's storage, which is created if need be. NULL counts as a loss. */
static __always_inline struct member *create_member(struct task_struct *task)
{
	struct member *member =
		bpf_task_storage_get(&members, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (member)
		member->head = (struct member_head){MEMBER_MARK, copies_counters ? started_ns : 0};
	else
		count_lost_state();
	return member;
}

/* Makes the task the first thread of a new process, and tells the agent of the fork. */
static __always_inline void start_process(struct task_struct *task, struct member *member,
					  __u64 parent)
{
	GET_SCRATCH(SCRATCH_FORK, );
	struct thread_group group = {.threads = 1};
	struct new_process_record *record = (void *)scratch->record;
	__u64 id = next_id();

	if (bpf_map_update_elem(&groups, &id, &group, BPF_NOEXIST))
		count_lost_state();
	member->process = id;
	fill_head(&record->head, RECORD_FORK, task, id);
	record->parent = parent;
	emit(record, sizeof(*record), RECORD_FORK);
}

/*
 * The agent and a hook may both try to take in a running process. The winner is the first to write
 * its id on the process's first thread, which the kernel keeps until the last thread has exited.
 */
static __always_inline bool claim_process(struct task_struct *task, __u64 process)
{
	struct member *leader = create_member(task->group_leader);

	if (!leader || (leader->process && leader->process != process))
		return false;

	__u64 earlier = __sync_val_compare_and_swap(&leader->claim, 0, process);

	return !earlier || earlier == process;
}

/* False when another hook has got to the thread first. */
static __always_inline bool join_process(struct member *member, __u64 process)
{
	struct thread_group *group = bpf_map_lookup_elem(&groups, &process);

	if (!group || __sync_val_compare_and_swap(&member->process, 0, process))
		return false;
	__sync_fetch_and_add(&group->threads, 1);
	return true;
}

static __always_inline void join_space(struct member *member, __u64 id)
{
	struct space *space = bpf_map_lookup_elem(&spaces, &id);

	if (space) {
		__sync_fetch_and_add(&space->users, 1);
		member->space = id;
	}
}
