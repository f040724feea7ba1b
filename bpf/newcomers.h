/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Taking in a newcomer: a process that is moved into the agent's cgroup, or is born there to a
 * parent outside. It may end a microsecond later, so none of this waits for the agent.
 *
 * The hook that sees a newcomer arrive runs in another process, and cannot give storage to each of
 * the newcomer's threads. So that hook counts the threads, and leaves an entry for each in the map
 * `invitations`. A thread accepts its invitation at the first hook that it comes to, which is
 * before it can load a library, fork, exec or exit. There it also lists the files that are loaded.
 * A newcomer that only sleeps or computes comes to no hook, so before each view the agent runs the
 * hook `adopt` to list that newcomer's files.
 */
#pragma once

#include "command.h"
#include "loaded.h"
#include "members.h"

/* Adds to the numbers of threads in the invitation's process and address space. */
static __always_inline void count_invited(const struct invitation *invitation, int change)
{
	struct thread_group *group = bpf_map_lookup_elem(&groups, &invitation->process);
	struct space *space = bpf_map_lookup_elem(&spaces, &invitation->space);

	if (group)
		__sync_fetch_and_add(&group->threads, change);
	if (space)
		__sync_fetch_and_add(&space->users, change);
}

/* Removes the thread's invitation. When several hooks race to do so, only one gets true. */
static __always_inline bool close_invitation(__u64 thread)
{
	if (bpf_map_delete_elem(&invitations, &thread))
		return false;
	__sync_fetch_and_sub(&open_invitations, 1);
	return true;
}

static __always_inline bool is_exiting_at(__u64 address)
{
	struct task_struct *thread = (void *)address;

	return BPF_CORE_READ(thread, flags) & PF_EXITING;
}

/* Leaves an invitation for the thread and counts it in scratch->invited_count, unless it is
 * exiting. */
__noinline int invite(__u32 scratch_id, __u64 thread)
{
	GET_SCRATCH(scratch_id, 0);

	if (is_exiting_at(thread))
		return 0;
	count_invited(&scratch->invitation, 1);
	__sync_fetch_and_add(&open_invitations, 1);
	if (bpf_map_update_elem(&invitations, &thread, &scratch->invitation, BPF_NOEXIST)) {
		__sync_fetch_and_sub(&open_invitations, 1);
		count_invited(&scratch->invitation, -1);
		count_lost_state();
	} else if (is_exiting_at(thread) && close_invitation(thread)) {
		/* The thread has just begun to exit, and may be past its last hook. */
		count_invited(&scratch->invitation, -1);
	} else {
		scratch->invited_count++;
	}
	return 0;
}

static long invite_next_thread(__u32 index, const __u32 *scratch_id)
{
	GET_SCRATCH(*scratch_id, 1);
	__u64 thread =
		scratch->thread_link - bpf_core_field_offset(struct task_struct, thread_node);

	if (scratch->thread_link == scratch->thread_list_head || !scratch->thread_link)
		return 1;
	scratch->thread_link = kernel_word(scratch->thread_link);
	if (thread != scratch->task)
		invite(*scratch_id, thread);
	return 0;
}

/*
 * Creates a newcomer's entries in `groups` and `spaces`, and invites each of its threads. Needs
 * scratch->task, ->process and ->invitation.
 */
__noinline int invite_process(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = (void *)scratch->task;
	struct signal_struct *signal = BPF_CORE_READ(task, signal);
	struct thread_group group = {.needs_description = true};
	struct space *space = prepare_new_space(scratch, scratch->process, task);

	space->needs_listing = true;
	space->flags = SNAPSHOT_ADOPTED;
	if (scratch->invitation.mounts.mount_namespace)
		space->flags |= SNAPSHOT_STARTED_IN_OTHER_MOUNTS;
	if (bpf_map_update_elem(&groups, &scratch->process, &group, BPF_NOEXIST) ||
	    (scratch->invitation.space &&
	     bpf_map_update_elem(&spaces, &scratch->invitation.space, space, BPF_NOEXIST)))
		count_lost_state();
	report_newcomer(scratch, NEWCOMER_ARRIVED);

	/*
	 * Invite scratch->task first. That thread cannot exit meanwhile, so no other thread's exit
	 * can be taken for the end of the process.
	 */
	scratch->invited_count = 0;
	invite(scratch_id, scratch->task);
	scratch->thread_list_head =
		(__u64)signal + bpf_core_field_offset(struct signal_struct, thread_head);
	scratch->thread_link = kernel_word(scratch->thread_list_head);
	bpf_loop(MAX_THREADS, invite_next_thread, &scratch_id, 0);
	if (scratch->invited_count)
		return 0;

	/* Every thread was exiting already. */
	struct exit_record *record = (void *)scratch->record;

	*record = (struct exit_record){
		.head = {RECORD_EXIT, pid_at(scratch->task), scratch->process, bpf_ktime_get_ns()},
		.status = -1};
	emit(record, sizeof(*record), RECORD_EXIT);
	bpf_map_delete_elem(&groups, &scratch->process);
	bpf_map_delete_elem(&spaces, &scratch->invitation.space);
	return 0;
}

/*
 * Takes in a newcomer. `borrows_memory` is for a vfork() child, whose memory belongs to a parent
 * outside the cgroup and is not read.
 */
static __always_inline void admit(__u32 scratch_id, struct task_struct *task, bool borrows_memory)
{
	GET_SCRATCH(scratch_id, );

	scratch->process = next_id();
	if (!claim_process(task, scratch->process))
		return;
	scratch->task = address_of(task);
	scratch->invitation.process = scratch->process;
	scratch->invitation.space = copies_counters && !borrows_memory ? next_id() : 0;
	scratch->invitation.mounts = mounts_key_of(task);
	invite_process(scratch_id);
}

/* Makes the current thread a member, if it has an invitation. */
__noinline int accept_invitation(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();

	scratch->task = address_of(task);

	const struct invitation *invitation = bpf_map_lookup_elem(&invitations, &scratch->task);

	if (!invitation)
		return 0;
	scratch->invitation = *invitation;

	struct member *member = close_invitation(scratch->task) ? create_member(task) : NULL;

	if (!member)
		return 0;
	/* The thread was born as the invitations went out, and has joined through its parent. */
	if (member->process) {
		count_invited(&scratch->invitation, -1);
		if (member->process != scratch->invitation.process)
			count_lost_state();
		return 0;
	}
	member->process = scratch->process = scratch->invitation.process;
	member->space = scratch->space = scratch->invitation.space;
	member->mounts = scratch->invitation.mounts;

	struct thread_group *group = bpf_map_lookup_elem(&groups, &scratch->process);
	const struct space *space = bpf_map_lookup_elem(&spaces, &scratch->space);

	/* The process arrived during an exec, so its old program has run nothing in the cgroup. */
	if (scratch_id == SCRATCH_EXEC) {
		if (space && space->needs_listing && !bpf_map_delete_elem(&spaces, &scratch->space))
			member->space = 0;
		return 0;
	}
	/* In borrowed memory, the arguments and variables are those of a parent outside. */
	if (group && (space || !copies_counters) && BPF_CORE_READ(task, mm) &&
	    __sync_lock_test_and_set(&group->needs_description, 0))
		report_program(scratch_id, false);
	list_loaded_files(scratch_id);
	return 0;
}

/* The current thread's storage, if it is a member of the tree or has been invited to be. */
static __always_inline struct member *current_member(__u32 scratch_id)
{
	if (FOLLOWS_CGROUP && open_invitations)
		accept_invitation(scratch_id);
	if (storage_can_be_busy)
		check_storage(scratch_id);
	return member_of(bpf_get_current_task_btf());
}

/*
 * Lists the files of a newcomer that has come to no hook; the current task is the agent. Skips a
 * thread that is in an exec, since its new address space may be half built.
 */
static __always_inline void list_idle_newcomer(struct task_struct *task)
{
	GET_SCRATCH(SCRATCH_ADOPT, );

	scratch->task = address_of(task);

	const struct invitation *invitation = bpf_map_lookup_elem(&invitations, &scratch->task);

	if (!invitation || current_call(task) == CALL_EXEC)
		return;
	scratch->process = invitation->process;
	scratch->space = invitation->space;
	list_loaded_files(SCRATCH_ADOPT);
}
