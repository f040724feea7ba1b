/*
 * /proc shows a process's mounts only while it lives, and as they are now. The module's file adds a
 * fact that lasts: the file was opened through a mount of the namespace that the program started
 * in, and below the root that the program started with.
 *
 * A forked child sends no file, and has its parent's mounts. But if the parent has ended first, the
 * child's parent is not known. So the agent also remembers the mounts under which each file was
 * run.
 */
#include "agent/sender_mounts.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "collect/catalog.h"

struct file_mounts {
	struct protocol_file file;
	struct mounts *mounts; /* held; NULL for the agent's own */
	bool is_varied;	       /* the file has been run under other mounts too */
	UT_hash_handle hh;
};

static void file_mounts_destroy(struct file_mounts *entry)
{
	mounts_release(entry->mounts);
	free(entry);
}

void sender_mounts_deinit(struct sender_mounts *known)
{
	HASH_DESTROY(known->by_file, file_mounts_destroy);
}

/* Whether a process with these mounts can have opened `fd`, which is on the mount `mount_id`. */
static bool has_file(const struct mounts *mounts, int fd, uint64_t mount_id)
{
	if (!mounts->is_chroot)
		return mounts_has_id(mounts, mount_id);

	_cleanup_free_ char *path = catalog_path_of(fd);

	return path && mounts_has_id(mounts_ours(), mount_id) &&
	       mounts_path_below(path, mounts->root_path);
}

/*
 * A chroot shares our mounts, so the file's mount does not reveal the chroot. One sign is a program
 * that was run as /NAME, which the agent knows only as /FOLDER/NAME. That proves nothing, so it
 * leads to a loss and decides no count.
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

/*
 * The mount table, held, of the sender or else of its nearest ancestor that can have opened the
 * file. NULL stands for the agent's own mounts, and &mounts_unknown for no answer.
 */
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

static void remember(struct sender_mounts *known, const struct protocol_file *file,
		     struct mounts *mounts)
{
	struct file_mounts *entry;

	HASH_FIND(hh, known->by_file, file, sizeof(*file), entry);
	if (entry) {
		entry->is_varied |= !mounts_equal(entry->mounts, mounts);
		return;
	}
	entry = calloc(1, sizeof(*entry));
	if (entry) {
		entry->file = *file;
		HASH_ADD(hh, known->by_file, file, sizeof(entry->file), entry);
	}
	if (!entry || HASH_ADD_FAILED(entry)) {
		free(entry);
		known->failed = true;
		return;
	}
	entry->mounts = mounts_hold(mounts);
}

static void set_mounts(struct process *sender, struct mounts *mounts, uint64_t time_ns)
{
	/* Each library sends a region too, and would crowd its own program out of the history. */
	if (!mounts_equal(mounts, mount_history_at(&sender->mounts, UINT64_MAX)))
		mount_history_add(&sender->mounts, mounts, time_ns);
	sender->mounts.is_from_region = true;
}

void sender_mounts_learn(struct sender_mounts *known, const struct tree *tree,
			 struct process *sender, const struct protocol_file *file, int module_fd,
			 uint64_t time_ns)
{
	struct statx status;

	/* Before Linux 5.8 there is no telling one mount from another. */
	if (statx(module_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) < 0 ||
	    !(status.stx_mask & STATX_MNT_ID))
		return;

	_cleanup_(mounts_release_p) struct mounts *mounts =
		find_table(tree, sender, module_fd, status.stx_mnt_id);

	set_mounts(sender, mounts, time_ns);
	remember(known, file, mounts);
}

void sender_mounts_recall(const struct sender_mounts *known, struct process *sender,
			  const struct protocol_file *file, uint64_t time_ns)
{
	struct file_mounts *entry;

	HASH_FIND(hh, known->by_file, file, sizeof(*file), entry);
	if (entry && !entry->is_varied && !known->failed)
		set_mounts(sender, entry->mounts, time_ns);
	else if ((entry || known->failed) && !sender->mounts.is_from_region)
		set_mounts(sender, &mounts_unknown, time_ns);
}
