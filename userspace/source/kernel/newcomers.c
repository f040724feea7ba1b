#include "source/kernel/newcomers.h"

#include <poll.h>

#include "base/proc.h"
#include "source/kernel/adoption.h"
#include "source/process/description.h"

#define MAX_TRIES 8

static void add_to_tree(struct kernel *kernel, const struct newcomer_record *record)
{
	struct tree *tree = &kernel->collection->tree;
	struct process *process =
		tree_fork(tree, record->head.process, record->head.pid, NULL, record->head.time_ns);

	if (!process)
		return;
	process->is_newcomer = true;
	process->parent_pid = record->parent_pid;
	process->unlisted_space = record->space;
}

static void report_unlisted(struct findings *findings, const struct process *process)
{
	findings_add(process_blame(findings, process), &cause_not_adopted, NULL,
		     "it entered the cgroup, and what it had loaded could not be learnt");
}

void newcomers_handle(struct kernel *kernel, const struct newcomer_record *record)
{
	struct collection *collection = kernel->collection;
	const struct process *process = tree_find(&collection->tree, record->head.process);

	if (record->event == NEWCOMER_ARRIVED)
		add_to_tree(kernel, record);
	else if (record->event == NEWCOMER_UNLISTED)
		report_unlisted(&collection->findings, process);
	else if (known_files_find(&kernel->known_files, &record->file))
		findings_add(collection_blame(collection, process), &cause_adopted_fork, NULL,
			     "it was forked outside the cgroup, so what its parent had counted by "
			     "then may be counted again");
}

/*
 * Reads an idle newcomer's command and mounts from /proc. BPF reports them only when one of the
 * newcomer's own threads comes to a hook.
 */
static void describe_idle(struct kernel *kernel, struct process *process)
{
	_cleanup_(mounts_release_p) struct mounts *mounts =
		mounts_read(proc_live_thread(process->pid));

	description_read(&kernel->collection->tree, process, kernel->variables);
	mount_history_add(&process->mounts, mounts, 0);
}

/* Returns how many newcomers still wait for their files to be listed. */
static size_t check_newcomers(struct kernel *kernel)
{
	size_t count = 0;

	kernel_drain(kernel);
	for (struct process *process = kernel->collection->tree.by_key; process;
	     process = process->hh.next) {
		struct space space;

		if (!process->unlisted_space)
			continue;
		if (tables_lookup(&kernel->tracer.tables, TABLE_SPACES, &process->unlisted_space,
				  &space) < 0) {
			process->unlisted_space = 0;
			continue;
		}
		if (!process->command.size)
			describe_idle(kernel, process);
		if (space.needs_listing)
			count++;
		else
			process->unlisted_space = 0;
	}
	return count;
}

void newcomers_settle(struct kernel *kernel, struct findings *findings)
{
	/* BPF skips a process that is in the middle of an exec, so wait for that to finish. */
	for (int i = 0; i < MAX_TRIES; i++) {
		if (!check_newcomers(kernel))
			return;
		if (i)
			poll(NULL, 0, 1 << i);
		tracer_adopt_seeds(&kernel->tracer);
	}
	check_newcomers(kernel);
	for (const struct process *process = kernel->collection->tree.by_key; process;
	     process = process->hh.next)
		if (process->unlisted_space)
			report_unlisted(findings, process);
}
