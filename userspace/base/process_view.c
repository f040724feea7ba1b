#include "base/process_view.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"

#define MAX_TEXT_BYTES (1 << 20)

/* A number that stands for one namespace of the thread, or 0. */
static ino_t namespace_of(int tid, const char *kind)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", tid, kind);
	return stat(path, &status) < 0 ? 0 : status.st_ino;
}

bool process_has_other_mounts(int tid)
{
	ino_t mounts = namespace_of(tid, "mnt");

	return mounts && mounts != namespace_of(getpid(), "mnt");
}

/*
 * /proc gives only the offsets that a process's children will have. Those are its own too, unless
 * it has made a new namespace for them; then its parent has the answer.
 */
static int64_t read_clock_offset(int pid, int parent_pid)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	ino_t own = namespace_of(pid, "time");

	if (namespace_of(pid, "time_for_children") != own)
		pid = parent_pid;
	if (!own || namespace_of(pid, "time_for_children") != own ||
	    proc_read(pid, "timens_offsets", MAX_TEXT_BYTES, &text) < 0)
		return 0;

	/* The first line is "monotonic SECONDS NANOSECONDS". */
	char *at = (char *)text.data + strcspn((char *)text.data, " ");
	int64_t seconds = strtoll(at, &at, 10);

	return seconds * (int64_t)NS_PER_S + strtoll(at, NULL, 10);
}

static uid_t read_root_uid(int pid)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	if (proc_read(pid, "uid_map", MAX_TEXT_BYTES, &text) < 0)
		return 0;

	char *rest = (char *)text.data;

	/* Each line is "INSIDE OUTSIDE COUNT". */
	for (char *line; (line = strsep(&rest, "\n")) && *line;)
		if (strtoul(line, &line, 10) == 0)
			return strtoul(line, NULL, 10);
	return 0;
}

/* The last of the numbers on a line of a "status" file. */
static uint32_t last_number(const char *field)
{
	const char *tab = memrchr(field, '\t', strcspn(field, "\n"));

	return strtoul(tab ? tab : field, NULL, 10);
}

static uint32_t second_number(const char *field)
{
	field += strspn(field, "\t");
	return strtoul(field + strcspn(field, "\t"), NULL, 10);
}

int process_view_read(int pid, struct process_view *view)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	struct proc_stat status;
	int r = proc_read(pid, "status", MAX_TEXT_BYTES, &text);

	if (r < 0)
		return r;
	r = proc_stat(pid, &status);
	if (r < 0)
		return r;

	const char *pids = proc_status_field((const char *)text.data, "NStgid");
	const char *uids = proc_status_field((const char *)text.data, "Uid");
	const char *gids = proc_status_field((const char *)text.data, "Gid");
	int tid = status.is_exiting ? proc_live_thread(pid) : pid;

	if (!uids || !gids || status.is_zombie)
		return -ESRCH;
	*view = (struct process_view){
		.own_pid = pids ? last_number(pids) : (uint32_t)pid,
		.has_other_pids = namespace_of(tid, "pid") != namespace_of(getpid(), "pid"),
		.real_uid = strtoul(uids, NULL, 10),
		.effective_uid = second_number(uids),
		.effective_gid = second_number(gids),
		.file_uid = last_number(uids),
		.root_uid = read_root_uid(pid),
		.clock_offset_ns = read_clock_offset(tid, status.parent_pid),
		.start_boot_ns = status.start_boot_ns,
	};
	return 0;
}

bool process_view_trusts(const struct process_view *view, uid_t owner)
{
	return owner == 0 || owner == view->root_uid || owner == view->real_uid ||
	       owner == view->file_uid;
}

int process_open_root(int pid)
{
	return proc_open(proc_live_thread(pid), "root", O_PATH | O_DIRECTORY);
}

int process_open_directory(int root_fd, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
			       .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
	int fd = syscall(__NR_openat2, root_fd, path, &how, sizeof(how));

	/* A sandbox may not know that call. A path of one component is safe without it. */
	if (fd < 0 && strrchr(path, '/') == path && strcmp(path, "/..") != 0)
		fd = openat(root_fd, path + 1, (int)how.flags | O_NOFOLLOW);
	return fd < 0 ? -errno : fd;
}

int process_open_tmp(int pid)
{
	_cleanup_close_ int root_fd = process_open_root(pid);

	return root_fd < 0 ? root_fd : process_open_directory(root_fd, "/tmp");
}

int process_find_open_file(int pid, const char *name)
{
	_cleanup_close_ int fd = proc_open(proc_live_thread(pid), "fd", O_RDONLY | O_DIRECTORY);
	_cleanup_(closedir_p) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	char path[PATH_MAX];

	if (!directory)
		return -ENOENT;
	TAKE_FD(fd);
	for (struct dirent *entry; (entry = readdir(directory));) {
		ssize_t length =
			readlinkat(dirfd(directory), entry->d_name, path, sizeof(path) - 1);

		path[MAX(length, 0)] = 0;
		proc_path_trim_deleted(path);
		if (strcmp(path_base_name(path), name) != 0)
			continue;

		int found = openat(dirfd(directory), entry->d_name, O_PATH | O_CLOEXEC);

		return found < 0 ? -errno : found;
	}
	return -ENOENT;
}
