/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The record that ends a snapshot, and says in what circumstances the counters were copied. */
#pragma once

#include "files.h"
#include "formats.h"
#include "pages.h"
#include "surroundings.h"

#define HANDLER_IGNORE 1 /* SIG_IGN; SIG_DFL is 0 */

/*
 * Copies the thread's user stack from `start` on, or from the stack pointer if `start` is 0. The
 * stack may end with its first page, so the part on each page is read by itself.
 */
static __always_inline void put_stack(struct stack *stack, struct task_struct *task, __u64 start)
{
	stack->code = code_pointer(task);
	stack->pointer = registers_of(task)->sp;
	if (!start)
		start = stack->pointer;
	stack->start = start;

	__u64 first = CHUNK_BYTES - start % CHUNK_BYTES;

	if (first >= STACK_BYTES) {
		read_user(stack->bytes, STACK_BYTES, start);
		return;
	}

	__u64 rest = STACK_BYTES - first;

	OPAQUE(first);
	OPAQUE(rest);
	read_user(stack->bytes, first & (STACK_BYTES - 1), start);
	read_user(stack->bytes + (first & (STACK_BYTES - 1)), rest & (STACK_BYTES - 1),
		  start + first);
}

static __always_inline enum child_state state_of_child(struct task_struct *task,
						       const struct space *space)
{
	enum call call = current_call(task);

	if (!space->has_made_call &&
	    (call == CALL_NONE || call == CALL_IN_FORK || call == CALL_GETPID ||
	     code_pointer(task) == space->birth_address))
		return CHILD_NEW;
	return call == CALL_NONE ? CHILD_INTERRUPTED : CHILD_IN_CALL;
}

static __always_inline void emit_signal(struct task_struct *task, const struct member *member,
					const struct space *space)
{
	GET_SCRATCH(SCRATCH_SIGNAL, );
	struct signal_record *record = (void *)scratch->record;

	fill_head(&record->head, RECORD_SIGNAL, task, member->process);
	record->space = member->space;
	put_stack(&record->stack, task, space->birth_stack);
	record->stack.child_state = state_of_child(task, space);
	emit(record, sizeof(*record), RECORD_SIGNAL);
}

/*
 * Copies the state of the latest dump and merge (see stock.h) into the record. Returns the snapshot
 * flags that say whether either is under way, and whether other code has run since it began.
 */
static __always_inline __u32 put_stock_state(__u32 scratch_id, struct snapshot_record *record,
					     const struct space *space)
{
	struct file *file = (void *)space->dump.file;
	__u32 flags = 0;

	record->dump = space->dump;
	record->merge = space->merge;
	if (file) {
		flags |= SNAPSHOT_IN_DUMP;
		record->dump.position = BPF_CORE_READ(file, f_pos);
		if (record->dump.flags & DUMP_WRITTEN &&
		    record->dump.position != space->dump.position)
			record->dump.flags |= DUMP_WRITE_FAILED;
	}
#pragma unroll
	for (int i = 0; i < MERGE_PLACES; i++)
		if (space->merge.thread && is_profile_at(MERGE_PLACE(&space->merge, i)))
			flags |= SNAPSHOT_IN_MERGE;
	if (!flags)
		return 0;

	__u64 activity = activity_in(scratch_id, space);

	if ((flags & SNAPSHOT_IN_DUMP && activity != space->dump.activity) ||
	    (flags & SNAPSHOT_IN_MERGE && activity != space->merge.activity))
		flags |= SNAPSHOT_RACED;
	return flags;
}

/*
 * Sends the record that ends a snapshot. Call after begin_snapshot(), with scratch->space and
 * ->process set, and ->child_space, ->caller and ->path_address at the moments that have them.
 */
__noinline int end_snapshot(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();
	struct space *space = bpf_map_lookup_elem(&spaces, &scratch->space);
	struct snapshot_record *record = (void *)scratch->record;

	if (!space)
		return 0;
	/* Whatever else calls for a snapshot, the loop of a plain dump is over; see series.h. */
	space->series.id = 0;
	fill_head(&record->head, RECORD_SNAPSHOT, task, scratch->process);
	record->stream = scratch->stream;
	record->moment = scratch->moment;
	record->serial = scratch->serial;
	record->space = scratch->space;
	record->child_space = scratch->child_space;
	record->caller = scratch->caller;
	record->sum_round = scratch->sum_key.round;
	record->flags = scratch->flags | put_stock_state(scratch_id, record, space);
	if (has_changed_mounts(task))
		record->flags |= SNAPSHOT_CHANGED_MOUNTS;
	if (is_reaped(task->mm))
		record->flags |= SNAPSHOT_REAPED;
	if (scratch->copied_files && has_newer_agent(scratch, task))
		record->flags |= SNAPSHOT_NEWER_AGENT;

	scratch->text_start = sizeof(*record);
	scratch->text_bytes = 0;

	bool may_be_in_fork = scratch->moment == MOMENT_EXIT &&
			      scratch->flags & SNAPSHOT_BY_SIGNAL && space->birth_stack;

	if (may_be_in_fork || scratch->moment == MOMENT_FORK ||
	    scratch->moment == MOMENT_DUMP_BEGIN) {
		struct stack *stack = (void *)(record + 1);

		put_stack(stack, task, may_be_in_fork ? space->birth_stack : 0);
		stack->child_state = state_of_child(task, space);
		scratch->text_bytes = sizeof(struct stack);
	}
	record->stack_bytes = scratch->text_bytes;
	if (scratch->moment == MOMENT_DUMP_BEGIN) {
		long size = bpf_probe_read_user_str(text_end(scratch), MAX_PATH_BYTES,
						    (void *)scratch->path_address);

		scratch->text_bytes += size > 0 ? size : 0;
	}
	record->path_bytes = scratch->text_bytes - record->stack_bytes;
	if (scratch->copied_files && scratch->moment != MOMENT_BIRTH &&
	    put_directory(scratch, task))
		record->flags |= SNAPSHOT_HAS_DIRECTORY;
	record->directory_bytes = scratch->text_bytes - record->stack_bytes - record->path_bytes;
	emit(record, sizeof(*record) + (scratch->text_bytes & (MAX_TEXT_BYTES - 1)),
	     RECORD_SNAPSHOT);
	return 0;
}
