/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Taking in a newcomer: a process that is moved into the agent's cgroup, or is born there to a
 * parent outside. It may end a microsecond later, so none of this waits for the agent.
 *
 * The hook that sees it arrive runs in another process, and cannot give storage to each of its
 * threads. It counts them, and leaves an invitation for each. A thread accepts at the first hook
 * that it comes to, which is before it can load a library, fork, exec or exit; and there it lists
 * the files that are loaded. For a newcomer that only sleeps or computes, the agent has them listed
 * when it wants a view.
 */
#pragma once

#include "command.h"
#include "loaded.h"
#include "members.h"

/* Adds to the numbers of threads in the invitation's process and address space. */
static __always_inline void count_invited(const struct invitation *invitation, int change)
{
	struct group *group = bpf_map_lookup_elem(&groups, &invitation->process);
	struct space *space = bpf_map_lookup_elem(&spaces, &invitation->space);

	if (group)
		__sync_fetch_and_add(&group->threads, change);
	if (space)
		__sync_fetch_and_add(&space->users, change);
}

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

/* Counts the thread in desk->used, unless it is exiting. */
__noinline int invite(__u32 desk_id, __u64 thread)
{
	OPEN_DESK(desk_id, 0);

	if (is_exiting_at(thread))
		return 0;
	count_invited(&desk->invitation, 1);
	__sync_fetch_and_add(&open_invitations, 1);
	if (bpf_map_update_elem(&invitations, &thread, &desk->invitation, BPF_NOEXIST)) {
		__sync_fetch_and_sub(&open_invitations, 1);
		count_invited(&desk->invitation, -1);
		count_lost_state();
	} else if (is_exiting_at(thread) && close_invitation(thread)) {
		/* It has begun to exit just now, and may be past its last hook. */
		count_invited(&desk->invitation, -1);
	} else {
		desk->used++;
	}
	return 0;
}

static long invite_next_thread(__u32 index, const __u32 *desk_id)
{
	OPEN_DESK(*desk_id, 1);
	__u64 thread = desk->cursor - bpf_core_field_offset(struct task_struct, thread_node);

	if (desk->cursor == desk->cursor_end || !desk->cursor)
		return 1;
	desk->cursor = kernel_word(desk->cursor);
	if (thread != desk->task)
		invite(*desk_id, thread);
	return 0;
}

/* Takes desk->task, ->process and ->invitation. */
__noinline int invite_process(__u32 desk_id)
{
	OPEN_DESK(desk_id, 0);
	struct task_struct *task = (void *)desk->task;
	struct signal_struct *signal = BPF_CORE_READ(task, signal);
	struct group group = {.needs_description = true};
	struct space *space = draft_space(desk, desk->process);

	space->is_unlearnt = true;
	space->flags = SNAPSHOT_ADOPTED;
	if (desk->invitation.mounts.mount_namespace)
		space->flags |= SNAPSHOT_STARTED_IN_OTHER_MOUNTS;
	if (bpf_map_update_elem(&groups, &desk->process, &group, BPF_NOEXIST) ||
	    (desk->invitation.space &&
	     bpf_map_update_elem(&spaces, &desk->invitation.space, space, BPF_NOEXIST)))
		count_lost_state();
	tell_of_newcomer(desk, NEWCOMER_ARRIVED);

	/* This thread first: it cannot exit meanwhile, so no other takes itself for the last. */
	desk->used = 0;
	invite(desk_id, desk->task);
	desk->cursor_end = (__u64)signal + bpf_core_field_offset(struct signal_struct, thread_head);
	desk->cursor = kernel_word(desk->cursor_end);
	bpf_loop(MAX_THREADS, invite_next_thread, &desk_id, 0);
	if (desk->used)
		return 0;

	/* It was exiting already. */
	struct exit_record record = {
		.head = {RECORD_EXIT, pid_at(desk->task), desk->process, bpf_ktime_get_ns()},
		.status = -1};

	emit(&record, sizeof(record), RECORD_EXIT);
	bpf_map_delete_elem(&groups, &desk->process);
	bpf_map_delete_elem(&spaces, &desk->invitation.space);
	return 0;
}

/* The memory that a vfork() child borrows is its parent's, which is outside, and is not read. */
static __always_inline void admit(__u32 desk_id, struct task_struct *task, bool borrows_memory)
{
	OPEN_DESK(desk_id, );

	desk->process = next_id();
	if (!claim_process(task, desk->process))
		return;
	desk->task = address_of(task);
	desk->invitation.process = desk->process;
	desk->invitation.space = copies_counters && !borrows_memory ? next_id() : 0;
	desk->invitation.mounts = mounts_key_of(task);
	invite_process(desk_id);
}

__noinline int accept_invitation(__u32 desk_id)
{
	OPEN_DESK(desk_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();

	desk->task = address_of(task);

	const struct invitation *invitation = bpf_map_lookup_elem(&invitations, &desk->task);

	if (!invitation)
		return 0;
	desk->invitation = *invitation;

	struct member *member = close_invitation(desk->task) ? create_member(task) : NULL;

	if (!member)
		return 0;
	/* It was being born as the invitations went out, and has joined through its parent. */
	if (member->process) {
		count_invited(&desk->invitation, -1);
		if (member->process != desk->invitation.process)
			count_lost_state();
		return 0;
	}
	member->process = desk->process = desk->invitation.process;
	member->space = desk->space = desk->invitation.space;
	member->mounts = desk->invitation.mounts;

	struct group *group = bpf_map_lookup_elem(&groups, &desk->process);
	const struct space *space = bpf_map_lookup_elem(&spaces, &desk->space);

	/* It arrived in the middle of an exec, so the old program has run nothing in the cgroup. */
	if (desk_id == DESK_EXEC) {
		if (space && space->is_unlearnt && !bpf_map_delete_elem(&spaces, &desk->space))
			member->space = 0;
		return 0;
	}
	/* Without a space of its own, the arguments and variables are an outsider's. */
	if (group && (space || !copies_counters) && BPF_CORE_READ(task, mm) &&
	    __sync_lock_test_and_set(&group->needs_description, 0))
		report_program(desk_id, false);
	learn_space(desk_id);
	return 0;
}

/* The current thread's storage, if it is a member of the tree or has been invited to be. */
static __always_inline struct member *current_member(__u32 desk_id)
{
	if (follows_cgroup && open_invitations)
		accept_invitation(desk_id);
	return member_of(bpf_get_current_task_btf());
}

/* In the agent's context. A thread that is in an exec may have half of a new address space. */
static __always_inline void learn_idle_newcomer(struct task_struct *task)
{
	OPEN_DESK(DESK_ADOPT, );

	desk->task = address_of(task);

	const struct invitation *invitation = bpf_map_lookup_elem(&invitations, &desk->task);

	if (!invitation || current_call(task) == CALL_EXEC)
		return;
	desk->process = invitation->process;
	desk->space = invitation->space;
	learn_space(DESK_ADOPT);
}
