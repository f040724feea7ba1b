/*
 * /proc shows a process's mounts only while it lives, and as they are now. The module's file adds a
 * fact that lasts: it was opened through a mount of the namespace that the program started in, and
 * below the root that it started with.
 */
#include "agent/sender_mounts.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "collect/catalog.h"

static bool has_file(const struct mounts *mounts, int fd, uint64_t mount_id)
{
	if (!mounts->is_chroot)
		return mounts_has_id(mounts, mount_id);

	_cleanup_free_ char *path = catalog_path_of(fd);

	return path && mounts_has_id(mounts_ours(), mount_id) &&
	       mounts_path_below(path, mounts->root_path);
}

/*
 * A chroot shares our mounts, so the file's mount does not show it. One sign is a program that was
 * run as /NAME, which the agent knows only as /FOLDER/NAME. That proves nothing, so it leads to a
 * loss and decides no count.
 */
static bool seems_chrooted(const struct process *sender, int fd)
{
	_cleanup_free_ char *path = catalog_path_of(fd);
	const char *name = sender->command.data;
	struct stat opened, named;

	if (!path || !name || *name != '/' || !text_ends_with(path, name) || !strcmp(path, name))
		return false;
	return fstat(fd, &opened) < 0 || stat(name, &named) < 0 || opened.st_ino != named.st_ino;
}

/* The table, held, of the process or else of the nearest ancestor that can have opened the file. */
static struct mounts *find_table(const struct tree *tree, const struct process *sender, int fd,
				 uint64_t mount_id)
{
	struct mounts *known = mount_history_at(&sender->mounts, UINT64_MAX);
	const struct process *at = sender;

	do {
		struct mounts *mounts = at->end_ns ? &mounts_unknown : mounts_read(at->pid);

		/* The sender has the agent's mounts. The file adds nothing, and may be a memfd. */
		if (at == sender && !mounts)
			return NULL;
		if (mounts && has_file(mounts, fd, mount_id))
			return mounts;
		mounts_release(mounts);
		if (known && has_file(known, fd, mount_id))
			return mounts_hold(known);

		const struct process *parent = tree_find_pid(tree, at->parent_pid, at->start_ns);

		at = parent && parent->id == at->parent_id ? parent : NULL;
	} while (at);
	if (mounts_has_id(mounts_ours(), mount_id) && !seems_chrooted(sender, fd))
		return NULL;
	return &mounts_unknown;
}

void sender_mounts_learn(const struct tree *tree, struct process *sender, int module_fd,
			 uint64_t time_ns)
{
	struct statx file;

	/* Before Linux 5.8 there is no telling one mount from another. */
	if (statx(module_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &file) < 0 ||
	    !(file.stx_mask & STATX_MNT_ID))
		return;

	struct mounts *known = mount_history_at(&sender->mounts, UINT64_MAX);
	_cleanup_(mounts_release_p) struct mounts *mounts =
		find_table(tree, sender, module_fd, file.stx_mnt_id);

	/* Each library sends a region too, and would crowd its own program out of the history. */
	if (!mounts_equal(mounts, known))
		mount_history_add(&sender->mounts, mounts, time_ns);
}
