/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reporting an exec: the arguments, and the few variables that the agent watches. */
#pragma once

#include "mounts.h"

#define MAX_ENVIRONMENT_STEPS 65536
#define MAX_VARIABLE_BYTES 4096

static long match_variable(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	const char *wanted = (const char *)variable_names[index & (MAX_WATCHED_VARIABLES - 1)].text;

	for (int i = 0; i < MAX_VARIABLE_NAME_BYTES; i++) {
		char byte = ((const volatile char *)wanted)[i];

		if (byte != desk->name[i])
			return 0;
		if (byte == '=')
			break;
	}
	desk->found = true;
	return 1;
}

static long scan_variable(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	char *text = text_end(desk);

	if (desk->cursor >= desk->cursor_end)
		return 1;

	long size = bpf_probe_read_user_str(text, MAX_VARIABLE_BYTES, (void *)desk->cursor);
	/* A string can be too long for one read. */
	bool is_whole = !desk->is_continued && size < MAX_VARIABLE_BYTES;

	if (size <= 0)
		return 1;
	desk->is_continued = size == MAX_VARIABLE_BYTES;
	desk->cursor += size - desk->is_continued;
	if (!is_whole || desk->used + size >= MAX_TEXT_BYTES)
		return 0;
	bpf_probe_read_kernel(desk->name, MAX_VARIABLE_NAME_BYTES, text);
	desk->found = false;
	bpf_loop(variable_count, match_variable, &desk, 0);
	if (desk->found)
		desk->used += size;
	return 0;
}

/* Tells what the current task runs, and in which mounts. Takes desk->process. */
__noinline int report_program(__u32 desk_id, __u32 is_exec)
{
	OPEN_DESK(desk_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();
	enum exec_mounts mounts = report_mounts(desk_id, task, is_exec);
	struct exec_record *record = (void *)desk->record;
	struct mm_struct *mm = task->mm;
	__u64 size = mm->arg_end - mm->arg_start;

	if (size > MAX_COMMAND_BYTES)
		size = MAX_COMMAND_BYTES;
	OPAQUE(size);
	size &= 2 * MAX_COMMAND_BYTES - 1;
	if (bpf_probe_read_user(record->text, size, (void *)mm->arg_start))
		size = 0;
	record->command_bytes = desk->used = size;
	desk->text_start = offsetof(struct exec_record, text);
	desk->cursor = mm->env_start;
	desk->cursor_end = mm->env_end;
	desk->is_continued = 0;
	bpf_loop(MAX_ENVIRONMENT_STEPS, scan_variable, &desk, 0);
	fill_head(&record->head, RECORD_EXEC, task, desk->process);
	record->text_bytes = desk->used;
	record->mounts = mounts;
	record->is_exec = is_exec;
	emit(record, sizeof(*record) + (desk->used & (MAX_TEXT_BYTES - 1)), RECORD_EXEC);
	return 0;
}
