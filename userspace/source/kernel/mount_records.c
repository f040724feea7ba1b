#include "source/kernel/mount_records.h"

#include <errno.h>

#include "source/kernel/locate.h"

static int add(struct process *process, const struct mount_record *record)
{
	_cleanup_free_ char *root = locate_path(record->text, record->root_bytes);
	_cleanup_free_ char *point =
		locate_path(record->text + record->root_bytes, record->point_bytes);

	if (!root || !point)
		return -ENOMEM;
	if (!record->parent_id)
		mounts_release(TAKE(process->next_mounts, mounts_create(point)));
	if (!process->next_mounts)
		return -ENOMEM;

	const char *own_point = mounts_path_below(point, process->next_mounts->root_path);

	/* The mount lies outside the process's root. */
	if (!own_point)
		return 0;
	return mounts_add(process->next_mounts, (struct mount){
							.id = record->id,
							.parent_id = record->parent_id,
							.device = locate_device(record->device),
							.root = root,
							.point = (char *)own_point,
						});
}

void mount_records_add(struct tree *tree, const struct mount_record *record)
{
	struct process *process = tree_find(tree, record->head.process);

	/* With a mount missing, the table would give wrong answers. */
	if (process && add(process, record) < 0)
		mounts_release(TAKE_PTR(process->next_mounts));
}

void mount_records_finish(struct process *process, const struct exec_record *record)
{
	_cleanup_(mounts_release_p) struct mounts *sent = TAKE_PTR(process->next_mounts);
	struct mounts *mounts = &mounts_unknown;

	if (record->mounts == MOUNTS_UNCHANGED)
		return;
	if (record->mounts == MOUNTS_OF_AGENT) {
		mounts = NULL;
	} else if (sent && record->mounts != MOUNTS_NOT_KNOWN) {
		sent->is_chroot = record->mounts == MOUNTS_CHROOT;
		mounts = sent;
	}
	mount_history_add(&process->mounts, mounts, record->is_exec ? record->head.time_ns : 0);
}
