/*
 * Brings sources into the store.
 *
 * The agent may be root, and the process that names a source need not be. So a source is read
 * through a descriptor that has been checked, and a name is removed only if it still leads to that
 * file, and the file is the command's own work.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"
#include "jit/store/store.h"
#include "runtime/jit/dump.h"

/* On a busy machine, a killed process may wait a long time for its turn to die. */
static bool is_killed(int pid)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};

	if (proc_read(pid, "status", 1 << 16, &status) < 0)
		return true;

	const char *pending = proc_status_field((const char *)status.data, "SigPnd");

	return pending && strtoull(pending, NULL, 16) & 1ULL << (SIGKILL - 1);
}

bool code_source_has_ended(const struct code_source *source)
{
	struct proc_stat status;

	return source->has_ended || proc_stat(source->pid, &status) < 0 || status.is_zombie ||
	       status.is_exiting || is_killed(source->pid);
}

static char *make_path(struct store *store, const struct code_source *source)
{
	return text_format("%s/%zu-%s", store->directory, ++store->file_count,
			   path_base_name(source->origin));
}

static bool is_commands_own(const struct store *store, const struct code_source *source,
			    const struct stat *status)
{
	if (source->kind == SOURCE_PROBE)
		return true;
	return !store->is_attached && !source->is_borrowed &&
	       (store->user_id == 0 || status->st_uid == store->user_id) &&
	       store_file_time_ns(status, CLOCK_MONOTONIC) >= (int64_t)store->start_ns;
}

/* The directory in which the source has its name, if that name may be removed; or else -1. */
static int open_own_directory(const struct store *store, const struct code_source *source)
{
	_cleanup_free_ char *copy = strdup(source->origin);
	_cleanup_close_ int fd = copy ? open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	struct stat status;

	if (fd < 0 ||
	    fstatat(fd, path_base_name(source->origin), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !code_source_is_file(source, &status) || !is_commands_own(store, source, &status))
		return -1;
	return TAKE_FD(fd);
}

/* Removes the directory that the JIT library made for a jitdump, if that is empty. */
static void remove_library_directory(const char *origin)
{
	_cleanup_free_ char *copy = strdup(origin);
	const char *directory = copy ? dirname(copy) : "";

	if (text_starts_with(path_base_name(directory), JIT_DUMP_DIRECTORY_PREFIX))
		rmdir(directory);
}

void store_remove_origin(const struct store *store, const struct code_source *source)
{
	_cleanup_close_ int directory_fd = open_own_directory(store, source);

	if (directory_fd >= 0 && unlinkat(directory_fd, path_base_name(source->origin), 0) == 0)
		remove_library_directory(source->origin);
}

static bool move_in(const struct store *store, const struct code_source *source, const char *path)
{
	_cleanup_close_ int directory_fd = open_own_directory(store, source);
	struct stat status;

	if (directory_fd < 0 ||
	    renameat(directory_fd, path_base_name(source->origin), AT_FDCWD, path) < 0)
		return false;
	remove_library_directory(source->origin);
	/* Something else may have taken the name just before the move. */
	if (lstat(path, &status) == 0 && code_source_is_file(source, &status))
		return true;
	remove(path);
	return false;
}

static void let_go(struct store *store, struct code_source *source)
{
	if (source->state == SOURCE_HELD)
		held_files_remove(&store->held, &source->file);
	source->state = SOURCE_SETTLED;
}

void store_take_dump(struct store *store, struct code_source *source)
{
	_cleanup_free_ char *path = make_path(store, source);

	if (!path || !move_in(store, source, path)) {
		store_remove_origin(store, source);
		return;
	}
	source->path = TAKE_PTR(path);
	let_go(store, source);
}

/* A hundred workers may have inherited one source. They share its copy. */
static bool link_to_copy(const struct store *store, const struct code_source *source,
			 const char *path)
{
	for (const struct code_source *other = store->sources; other && source->fork_ns;
	     other = other->hh.next)
		if (other->path && other->device == source->device &&
		    other->inode == source->inode && other->size == source->size)
			return link(other->path, path) == 0;
	return false;
}

static int copy_in(const struct store *store, struct code_source *source, int fd, const char *path)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return -errno;
	source->size = status.st_size;
	/* Later lines of an inherited map are of the ancestor's later code. */
	if (source->fork_ns && source->checkpoint_count)
		source->size = MIN(source->size, source->checkpoints[0].size);
	if (link_to_copy(store, source, path))
		return 0;

	_cleanup_close_ int out = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	int r = out < 0 ? -errno : file_send(fd, out, source->size);

	/* Its writer may have cut it meanwhile. */
	if (r == 0 || r == -ENODATA)
		return 0;
	unlink(path);
	return r;
}

static int bring_in(struct store *store, struct code_source *source, int fd)
{
	_cleanup_free_ char *path = make_path(store, source);
	bool moves = source->kind == SOURCE_PROBE ||
		     (source->kind == SOURCE_DUMP && code_source_has_ended(source));

	if (!path)
		return -ENOMEM;
	if (!moves || !move_in(store, source, path)) {
		int r = copy_in(store, source, fd, path);

		if (r < 0)
			return r;
		if (moves)
			store_remove_origin(store, source);
	}
	source->path = TAKE_PTR(path);
	return 0;
}

static int gather_held(struct store *store, struct code_source *source)
{
	int fd = held_file_borrow(&source->file);

	if (fd < 0)
		return fd;

	int r = bring_in(store, source, fd);

	held_file_return(&source->file, fd);
	return r;
}

/* The process was too brief to be looked at, so its user is taken to be the command's. */
static int gather_by_path(struct store *store, struct code_source *source)
{
	_cleanup_close_ int path_fd = open(source->origin, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (path_fd < 0 || fstat(path_fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	if (source->kind == SOURCE_MAP) {
		int64_t written_ns = store_file_time_ns(&status, CLOCK_MONOTONIC);

		if (written_ns < (int64_t)store->start_ns)
			return -ESTALE;
		if (status.st_nlink > 1 || (status.st_uid && status.st_uid != store->user_id))
			return -EPERM;
		source->alive_ns = written_ns;
	}
	source->device = status.st_dev;
	source->inode = status.st_ino;

	_cleanup_close_ int fd = file_reopen(path_fd, O_RDONLY);

	return fd < 0 ? fd : bring_in(store, source, fd);
}

static void gather(struct store *store, struct code_source *source)
{
	if (source->state == SOURCE_SETTLED)
		return;

	int r = source->state == SOURCE_HELD ? gather_held(store, source)
					     : gather_by_path(store, source);

	let_go(store, source);
	if (r < 0 && (source->kind != SOURCE_MAP || (r != -ENOENT && r != -ESTALE)))
		log_message("leaving out %s: %s", source->origin, strerror(-r));
}

void store_settle(struct store *store, struct code_source *source)
{
	source->has_ended = true;
	gather(store, source);
}

static void remove_dumps_in(int root_fd, const char *name)
{
	int fd = openat(root_fd, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	_cleanup_(closedir_p) DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (!directory)
		cleanup_close(&fd);
	for (struct dirent *entry; directory && (entry = readdir(directory));)
		if (strstr(entry->d_name, "-jit-") && text_ends_with(entry->d_name, ".dump"))
			unlinkat(fd, entry->d_name, 0);
}

static void remove_earlier_dumps(const struct store *store)
{
	_cleanup_(closedir_p) DIR *root = opendir(store->root);

	for (struct dirent *entry; root && (entry = readdir(root));)
		if (entry->d_name[0] != '.' &&
		    strcmp(entry->d_name, path_base_name(store->directory)) != 0)
			remove_dumps_in(dirfd(root), entry->d_name);
}

void store_gather(struct store *store)
{
	remove_earlier_dumps(store);
	for (struct code_source *source = store->sources; source; source = source->hh.next)
		gather(store, source);
}
