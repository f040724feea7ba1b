#include "jit/target/target.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/key_set.h"
#include "base/proc.h"
#include "base/text.h"

#define MAX_STATUS_BYTES (1 << 20)
#define MAX_MEMBERS_BYTES (64 << 20)

void pid_list_deinit(struct pid_list *list)
{
	free(list->pids);
	*list = (struct pid_list){0};
}

int pid_list_add(struct pid_list *list, int pid)
{
	if (ARRAY_RESERVE(list->pids, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->pids[list->count++] = pid;
	return 0;
}

void target_deinit(struct target *target)
{
	pid_list_deinit(&target->roots);
	if (TAKE_PTR(target->cgroup_path))
		close(target->cgroup_fd);
}

static int check_process(int pid, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	struct proc_stat status;

	if (proc_read(pid, "status", MAX_STATUS_BYTES, &text) < 0 || proc_stat(pid, &status) < 0)
		return error_set(error, -ESRCH, "there is no process %d; `ps -e` lists them", pid);

	const char *field = proc_status_field((const char *)text.data, "Tgid");
	long process = field ? strtol(field, NULL, 10) : pid;

	if (process != pid)
		return error_set(error, -EINVAL, "%d is a thread of process %ld; use -p %ld", pid,
				 process, process);
	if (status.is_zombie)
		return error_set(error, -ESRCH, "process %d has ended", pid);
	if (pid == getpid())
		return error_set(error, -EINVAL, "process %d is profkeep itself", pid);

	/* The kernel asks for the same right to sample a process as to read its mappings. */
	_cleanup_close_ int fd = proc_open(proc_live_thread(pid), "maps", O_RDONLY);

	if (fd == -EACCES || fd == -EPERM)
		return error_set(error, fd, "no permission to record process %d; %s", pid,
				 geteuid() ? "use sudo" : "add the capability SYS_PTRACE");
	return 0;
}

int target_add_pids(struct target *target, const char *text, struct error *error)
{
	_cleanup_free_ char *copy = strdup(text);
	char *rest = copy;

	if (!copy)
		return error_no_memory(error);
	/* pidof and pgrep part their numbers with white space. */
	for (const char *word; (word = strsep(&rest, ", \n"));) {
		uint64_t pid;

		if (text_to_u64(word, INT_MAX, &pid) < 0 || !pid)
			return error_set(error, -EINVAL,
					 "-p needs process ids, such as 123 or 123,456");

		int r = check_process(pid, error);

		if (r < 0)
			return r;
		if (pid_list_add(&target->roots, pid) < 0)
			return error_no_memory(error);
	}
	return 0;
}

int target_set_cgroup(struct target *target, const char *path, struct error *error)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;

	if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
		return error_system(error, -errno, "cannot open the cgroup %s", path);
	if (fd < 0 || fstatfs(fd, &system) < 0 ||
	    (system.f_type != CGROUP2_SUPER_MAGIC && system.f_type != CGROUP_SUPER_MAGIC))
		return error_set(error, -EINVAL,
				 "%s is not a cgroup; give a directory such as "
				 "/sys/fs/cgroup/system.slice/NAME.service",
				 path);
	target->cgroup_path = path;
	target->cgroup_fd = TAKE_FD(fd);
	return 0;
}

static int list_members(int cgroup_fd, struct pid_list *list)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	_cleanup_close_ int fd = openat(cgroup_fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	int r = fd < 0 ? -errno : file_read_rest(fd, MAX_MEMBERS_BYTES, &text);
	char *rest = (char *)text.data;

	if (r < 0)
		return r == -ENODEV ? -ENOENT : r;
	for (const char *line; (line = strsep(&rest, "\n"));) {
		uint64_t pid;

		/* A process that our pid namespace does not have is listed as 0. */
		if (text_to_u64(line, INT_MAX, &pid) == 0 && pid && pid_list_add(list, pid) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int list_cgroup(int parent_fd, const char *name, struct pid_list *list)
{
	_cleanup_close_ int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_cleanup_(closedir_p) DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (!directory)
		return -errno;

	int r = list_members(TAKE_FD(fd), list);

	for (struct dirent *entry; r == 0 && (entry = readdir(directory));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		r = list_cgroup(dirfd(directory), entry->d_name, list);
		/* It has been removed, or it holds threads whose processes its parent lists. */
		if (r == -ENOENT || r == -EOPNOTSUPP)
			r = 0;
	}
	return r;
}

static int add_once(struct pid_list *list, struct key_set *listed, int pid)
{
	int r = key_set_add(listed, pid);

	return r > 0 ? pid_list_add(list, pid) : r;
}

static int list_tree(int root, struct pid_list *list, struct key_set *listed)
{
	_cleanup_free_ struct proc_stat *below = NULL;
	size_t count = 0;
	int r = add_once(list, listed, root);

	if (r == 0)
		r = proc_descendants(root, &below, &count);
	for (size_t i = 0; i < count && r == 0; i++)
		r = add_once(list, listed, below[i].pid);
	return r;
}

static int list_trees(const struct pid_list *roots, struct pid_list *list)
{
	_cleanup_(key_set_deinit) struct key_set listed = {0};
	int r = 0;

	/* A root that is below an earlier one, as a worker from pgrep is, needs no search. */
	for (size_t i = 0; i < roots->count && r == 0; i++)
		if (!key_set_has(&listed, roots->pids[i]))
			r = list_tree(roots->pids[i], list, &listed);
	return r;
}

int target_list(const struct target *target, struct pid_list *list)
{
	if (target->cgroup_path)
		return list_cgroup(target->cgroup_fd, ".", list);
	return list_trees(&target->roots, list);
}
