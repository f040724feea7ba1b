#include "source/kernel/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/mounts.h"
#include "base/proc.h"
#include "base/text.h"

#define MAX_PROC_FILE_BYTES (64 << 20)
#define KERNEL_MINOR_BITS 20

char *locate_path(const char *names, size_t size)
{
	char *path = calloc(1, size + 1);

	for (size_t at = 0, length; path && at < size; at += length + 1) {
		length = strnlen(names + at, size - at - 1);
		path[size - at - length - 1] = '/';
		memcpy(path + size - at - length, names + at, length);
	}
	return path;
}

uint64_t locate_device(uint32_t device)
{
	return makedev(device >> KERNEL_MINOR_BITS, device & ((1U << KERNEL_MINOR_BITS) - 1));
}

char *locate_full_path(const struct file_record *record)
{
	_cleanup_free_ char *path = locate_path(record->path, record->path_bytes);
	const struct mounts *mounts = mounts_ours();

	for (size_t i = 0; path && mounts && i < mounts->count; i++) {
		const struct mount *mount = &mounts->items[i];
		const char *rest = mounts_path_below(path, mount->root);

		if (rest && mount->device == locate_device(record->file.device))
			return text_format("%s%s", mount->point, rest);
	}
	return TAKE_PTR(path);
}

/*
 * Returns `fd` if it is the file that BPF saw. Otherwise closes it, and returns -ENOENT.
 *
 * Devices are not compared: on btrfs and overlayfs, stat() gives a different device than BPF sees.
 *
 * Only the ctime shows a file that was overwritten with another of the same size and mtime. But the
 * ctime also moves at a link or a chmod, so it is not compared for a file that the process still
 * has mapped.
 */
static int keep_if_same(int fd, const struct file_key *file, bool is_mapped)
{
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    status.st_ino == file->inode && (uint64_t)status.st_size == file->size &&
	    clock_to_ns(status.st_mtim) == file->modified_ns &&
	    (is_mapped || clock_to_ns(status.st_ctim) == file->changed_ns))
		return fd;
	cleanup_close(&fd);
	return -ENOENT;
}

static int open_mapped(int pid, const struct file_record *record)
{
	_cleanup_(buffer_deinit) struct buffer maps = {0};
	struct proc_map map;

	if (proc_read(pid, "maps", MAX_PROC_FILE_BYTES, &maps) < 0)
		return -ENOENT;
	for (char *text = (char *)maps.data; proc_next_map(&text, &map);)
		if (record->address >= map.start && record->address < map.end)
			return proc_open_map(pid, &map);
	return -ENOENT;
}

static int open_through_mounts(int pid, const struct file_key *file, const char *path)
{
	_cleanup_(mounts_release_p) struct mounts *mounts = mounts_list(pid);
	int fd = -ENOENT;

	for (size_t i = 0; fd < 0 && mounts && i < mounts->count; i++) {
		const struct mount *mount = &mounts->items[i];
		const char *rest = mounts_path_below(path, mount->root);

		if (!rest || mount->device != locate_device(file->device))
			continue;

		_cleanup_free_ char *name = text_format("root%s%s", mount->point, rest);

		if (name)
			fd = keep_if_same(proc_open(pid, name, O_PATH | O_NOFOLLOW), file, false);
	}
	return fd;
}

int locate_file(const struct file_record *record, const int *relatives, size_t relative_count)
{
	_cleanup_free_ char *path = locate_path(record->path, record->path_bytes);
	const struct file_key *file = &record->file;
	int fd = -ENOENT;

	if (record->anchor_kind == ANCHOR_PROGRAM)
		fd = keep_if_same(proc_open(record->head.pid, "exe", O_PATH), file, true);
	if (fd < 0 && path)
		fd = keep_if_same(open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC), file, false);
	if (fd < 0)
		fd = keep_if_same(open_mapped(record->head.pid, record), file, true);
	for (size_t i = 0; fd < 0 && path && i <= relative_count; i++)
		fd = open_through_mounts(i ? relatives[i - 1] : getpid(), file, path);
	/* A service manager may still map a deleted library, which its forks then inherit. */
	for (size_t i = 1; fd < 0 && record->anchor_kind == ANCHOR_CODE && i < relative_count; i++)
		fd = keep_if_same(open_mapped(relatives[i], record), file, true);
	return fd;
}
