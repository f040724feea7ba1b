/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reporting an exec: the arguments, and the environment variables that the agent watches. */
#pragma once

#include "mounts.h"

#define MAX_ENVIRONMENT_STEPS 65536
#define MAX_VARIABLE_BYTES 4096

/* Compares one byte of scratch->variable_name with the watched name that is being tried. */
static long match_name_byte(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	__u32 place = index & (MAX_VARIABLE_NAME_BYTES - 1);
	char byte = variable_names[scratch->tried_name & (MAX_WATCHED_VARIABLES - 1)].text[place];

	if (byte != scratch->variable_name[place])
		return 1;
	if (byte != '=')
		return 0;
	scratch->variable_is_watched = true;
	return 1;
}

static long match_variable(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;

	scratch->tried_name = index;
	bpf_loop(MAX_VARIABLE_NAME_BYTES, match_name_byte, &scratch, 0);
	return 0;
}

/* For bpf_loop(): reads the next variable, and keeps it in the record's text if it is watched. */
static long scan_variable(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	char *text = text_end(scratch);

	if (scratch->variable_next >= scratch->variables_end)
		return 1;

	long size =
		bpf_probe_read_user_str(text, MAX_VARIABLE_BYTES, (void *)scratch->variable_next);
	/* A string can be too long for one read. */
	bool is_whole = !scratch->variable_is_continued && size < MAX_VARIABLE_BYTES;

	if (size <= 0)
		return 1;
	scratch->variable_is_continued = size == MAX_VARIABLE_BYTES;
	scratch->variable_next += size - scratch->variable_is_continued;
	if (!is_whole || scratch->text_bytes + size >= MAX_TEXT_BYTES)
		return 0;
	bpf_probe_read_kernel(scratch->variable_name, MAX_VARIABLE_NAME_BYTES, text);
	scratch->variable_is_watched = false;
	bpf_loop(variable_count, match_variable, &scratch, 0);
	if (scratch->variable_is_watched)
		scratch->text_bytes += size;
	return 0;
}

/* Tells the agent what the current task runs, and in which mounts. Needs scratch->process. */
__noinline int report_program(__u32 scratch_id, __u32 is_exec)
{
	GET_SCRATCH(scratch_id, 0);
	struct task_struct *task = bpf_get_current_task_btf();
	enum exec_mounts mounts = report_mounts(scratch_id, task, is_exec);
	struct exec_record *record = (void *)scratch->record;
	struct mm_struct *mm = task->mm;
	__u64 size = mm->arg_end - mm->arg_start;

	if (size > MAX_COMMAND_BYTES)
		size = MAX_COMMAND_BYTES;
	OPAQUE(size);
	size &= 2 * MAX_COMMAND_BYTES - 1;
	if (bpf_probe_read_user(record->text, size, (void *)mm->arg_start))
		size = 0;
	record->command_bytes = scratch->text_bytes = size;
	scratch->text_start = offsetof(struct exec_record, text);
	scratch->variable_next = mm->env_start;
	scratch->variables_end = mm->env_end;
	scratch->variable_is_continued = 0;
	bpf_loop(MAX_ENVIRONMENT_STEPS, scan_variable, &scratch, 0);
	fill_head(&record->head, RECORD_EXEC, task, scratch->process);
	record->text_bytes = scratch->text_bytes;
	record->mounts = mounts;
	record->is_exec = is_exec;
	emit(record, sizeof(*record) + (scratch->text_bytes & (MAX_TEXT_BYTES - 1)), RECORD_EXEC);
	return 0;
}
