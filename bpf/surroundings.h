/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kernel knows of a thread's surroundings: its siblings, its mounts and other agents. */
#pragma once

#include "syscall.h"

#define MAX_THREADS (1 << 20)
#define MAX_STORAGE_ELEMENTS 32

static long visit_thread(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct task_struct *self = bpf_get_current_task_btf();
	struct task_struct *thread =
		(void *)(scratch->thread_link -
			 bpf_core_field_offset(struct task_struct, thread_node));

	if (scratch->thread_link == scratch->thread_list_head || !scratch->thread_link)
		return 1;
	scratch->thread_link = (__u64)BPF_CORE_READ(thread, thread_node.next);
	scratch->thread_count++;
	/* The parent of a vfork() child runs none of its own code until the child is gone. */
	if (BPF_CORE_READ(thread, pid) == self->pid ||
	    (thread == self->real_parent && self->vfork_done))
		return 0;
	scratch->activity += 1 + BPF_CORE_READ(thread, nvcsw) + BPF_CORE_READ(thread, nivcsw);
	if (bpf_core_field_exists(thread->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(thread, on_cpu))
		scratch->has_running_thread = true;
	return 0;
}

static __always_inline void visit_threads(struct hook_scratch *scratch, struct task_struct *any)
{
	struct signal_struct *signal = BPF_CORE_READ(any, signal);

	scratch->thread_list_head =
		(__u64)signal + bpf_core_field_offset(struct signal_struct, thread_head);
	scratch->thread_link = (__u64)BPF_CORE_READ(signal, thread_head.next);
	bpf_loop(MAX_THREADS, visit_thread, &scratch, 0);
}

/*
 * A number that is the same at two moments only if no other thread of the address space has run in
 * between. The number is a sum over those threads' context switches. If one of the threads is
 * running or cannot be found, the result is a number that never comes again.
 */
__noinline __u64 others_activity(__u32 scratch_id, __u32 users)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();

	if (users <= 1)
		return 0;
	scratch->activity = scratch->thread_count = scratch->has_running_thread = 0;
	visit_threads(scratch, task);
	if (task->vfork_done)
		visit_threads(scratch, task->real_parent);
	if (scratch->has_running_thread || scratch->thread_count < users)
		return next_id() | 1ULL << 63;
	return scratch->activity;
}

/* As others_activity(), but the number also changes when a signal handler begins. */
static __always_inline __u64 activity_in(__u32 scratch_id, const struct space *space)
{
	return others_activity(scratch_id, space->users) + space->signals;
}

static long visit_storage(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct hlist_node *node = (void *)scratch->storage_link;
	__u64 element =
		scratch->storage_link - bpf_core_field_offset(struct bpf_local_storage_elem, snode);
	__u64 data = element + bpf_core_field_offset(struct bpf_local_storage_elem, sdata) +
		     bpf_core_field_offset(struct bpf_local_storage_data, data);
	struct member_head head = {0};

	if (!node)
		return 1;
	bpf_probe_read_kernel(&head, sizeof(head), (void *)data);
	scratch->storage_link = (__u64)BPF_CORE_READ(node, next);
	if (head.mark != MEMBER_MARK)
		return 0;
	if (head.copying_since_ns > scratch->newest_agent_ns)
		scratch->newest_agent_ns = head.copying_since_ns;
	if (head.copying_since_ns == started_ns)
		scratch->has_own_storage = true;
	return 0;
}

/* Every agent that follows a thread keeps storage on it, where the other agents can see it. */
static __always_inline void walk_storage(struct hook_scratch *scratch, struct task_struct *task)
{
	scratch->storage_link = (__u64)BPF_CORE_READ(task, bpf_storage, list.first);
	scratch->newest_agent_ns = 0;
	scratch->has_own_storage = false;
	bpf_loop(MAX_STORAGE_ELEMENTS, visit_storage, &scratch, 0);
}

/* Whether an agent that started later also copies this thread's counters. */
static __always_inline bool has_newer_agent(struct hook_scratch *scratch, struct task_struct *task)
{
	walk_storage(scratch, task);
	return scratch->newest_agent_ns > started_ns;
}

/*
 * Counts a loss if the current thread has our storage, and the kernel will not hand it over. Linux
 * 6.1 does that while another thread on this CPU is preempted in the middle of using any storage.
 */
__noinline int check_storage(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();

	if (bpf_task_storage_get(&members, task, 0, 0))
		return 0;
	walk_storage(scratch, task);
	if (scratch->has_own_storage)
		count_lost_state();
	return 0;
}

/* Whether the thread's paths may lead elsewhere than the agent's. */
static __always_inline bool has_other_mounts(struct task_struct *task)
{
	return (__u64)task->nsproxy->mnt_ns != agent_mounts.mount_namespace ||
	       (__u64)task->fs->root.mnt != agent_mounts.root_mount ||
	       (__u64)task->fs->root.dentry != agent_mounts.root_entry;
}

static __always_inline struct mounts_key mounts_key_of(struct task_struct *task)
{
	if (!has_other_mounts(task))
		return (struct mounts_key){0};
	return (struct mounts_key){
		.mount_namespace = (__u64)task->nsproxy->mnt_ns,
		.event = task->nsproxy->mnt_ns->event,
		.root_mount = (__u64)task->fs->root.mnt,
		.root_entry = (__u64)task->fs->root.dentry,
	};
}

static __always_inline bool is_same_mounts(const struct mounts_key *a, const struct mounts_key *b)
{
	return a->mount_namespace == b->mount_namespace && a->event == b->event &&
	       a->root_mount == b->root_mount && a->root_entry == b->root_entry;
}

/* Whether the thread's paths may lead elsewhere than when its program started. */
static __always_inline bool has_changed_mounts(struct task_struct *task)
{
	const struct member *member = member_of(task);
	struct mounts_key now = mounts_key_of(task);

	return member && !is_same_mounts(&member->mounts, &now);
}

static __always_inline void remember_agent_mounts(struct task_struct *agent)
{
	agent_mounts.mount_namespace = (__u64)agent->nsproxy->mnt_ns;
	agent_mounts.root_mount = (__u64)agent->fs->root.mnt;
	agent_mounts.root_entry = (__u64)agent->fs->root.dentry;
}
