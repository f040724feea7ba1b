/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The system calls that are followed as they begin, and the snapshots that they ask for. */
#pragma once

#include "dumps.h"
#include "salvage.h"
#include "stock.h"

static __always_inline void forget_exec_call(struct member *member)
{
	if (member->has_called_exec)
		__sync_fetch_and_sub(&threads_in_exec, 1);
	member->has_called_exec = false;
}

/*
 * Call at a thread's next system call, or its exit, after it has called exec. The exec has then
 * failed, and any reset by GCC's exec wrapper is over. Flags the address space if other code ran
 * meanwhile, since the reset may have wiped out what that code counted.
 */
static __always_inline void end_failed_exec(__u32 scratch_id, struct member *member)
{
	struct space *space = bpf_map_lookup_elem(&spaces, &member->space);

	if (space && member->has_called_exec &&
	    member->exec_activity != activity_in(scratch_id, space))
		space->flags |= SNAPSHOT_RACED_EXEC;
	if (space && member->has_called_exec)
		space->flags |= SNAPSHOT_EXEC_FAILED | SNAPSHOT_MAY_BE_RESET;
	forget_exec_call(member);
}

/* Whether a call that starts a child gives it a copy of the memory, and not the same memory. */
static __always_inline bool copies_memory(enum call call, __u64 first_argument)
{
	__u64 flags = call == CALL_CLONE ? first_argument : 0;

	if (call == CALL_CLONE3)
		bpf_probe_read_user(&flags, sizeof(flags), (void *)first_argument);
	return !(flags & CLONE_VM);
}

/*
 * Returns the moment for which the call needs a snapshot, or MOMENT_COUNT if it needs none. Needs
 * scratch->space. It is not inline, so that its variables leave the stack before the snapshot.
 */
__noinline __u32 follow_call(__u32 call)
{
	GET_SCRATCH(SCRATCH_CALL, MOMENT_COUNT);
	struct task_struct *task = bpf_get_current_task_btf();
	struct space *space = bpf_map_lookup_elem(&spaces, &scratch->space);
	struct pieces pieces;
	enum moment moment;
	__u64 arguments[5];

	if (!space)
		return MOMENT_COUNT;
	read_arguments(task, arguments);
	switch (call) {
	case CALL_GETPID:
		follow_getpid(task, &space->dump);
		return MOMENT_COUNT;
	case CALL_OPEN:
	case CALL_OPENAT:
		return follow_open(scratch, task, space,
				   call == CALL_OPEN ? arguments[0] : arguments[1],
				   call == CALL_OPEN ? arguments[1] : arguments[2]);
	case CALL_READ:
		follow_read(scratch, task, &space->dump, arguments[0]);
		return MOMENT_COUNT;
	case CALL_WRITEV:
	case CALL_WRITE:
		pieces = pieces_of(task, call, arguments);
		moment = follow_write(scratch, task, space, arguments[0], &pieces);
		salvage_write(scratch, task, space, arguments[0], &pieces, moment == MOMENT_WRITE);
		return moment;
	case CALL_CLOSE:
		salvage_close(scratch, task, space, arguments[0]);
		return follow_close(scratch, task, space, arguments[0]);
	case CALL_EXEC:
		scratch->caller = registers_of(task)->sp;
		return MOMENT_EXEC_CALL;
	case CALL_FORK:
	case CALL_CLONE:
	case CALL_CLONE3:
		return copies_memory(call, arguments[0]) ? MOMENT_FORK_CALL : MOMENT_COUNT;
	default:
		return MOMENT_COUNT;
	}
}

/* Takes the snapshot that a call asks for, and then brings the address space's state up to date. */
static __always_inline void snapshot_at_call(struct hook_scratch *scratch, struct task_struct *task,
					     struct member *member, struct space *space,
					     enum moment moment)
{
	/* Read this first, so that a thread that runs during the snapshot is noticed. */
	__u64 activity = activity_in(SCRATCH_CALL, space);
	bool has_copied;

	if (is_in_dump(moment))
		has_copied = snapshot_in_dump(scratch, task, space, moment, activity);
	else
		has_copied = take_snapshot(SCRATCH_CALL, moment, 0);
	if (moment == MOMENT_DUMP_END) {
		space->dump.file = 0;
		space->dump.thread = 0;
	} else if (moment == MOMENT_DUMP_BEGIN && has_copied) {
		space->dump =
			(struct dump){.id = scratch->serial,
				      .name_hash = scratch->name_hash,
				      .activity = activity,
				      .thread = task->pid,
				      .flags = scratch->copied_files > 1 ? DUMP_IS_DISPUTED : 0};
		space->dump.flags |= scratch->opening_flags;
		space->flags = (space->flags & ~SNAPSHOT_MAY_BE_RESET) | SNAPSHOT_HAS_OPENED_DUMP;
	} else if (moment == MOMENT_EXEC_CALL && has_copied) {
		space->flags &= ~(SNAPSHOT_RACED_EXEC | SNAPSHOT_EXEC_FAILED);
		member->exec_activity = activity;
		member->has_called_exec = true;
		__sync_fetch_and_add(&threads_in_exec, 1);
	}
}
