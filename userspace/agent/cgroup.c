#include "agent/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/mounts.h"
#include "base/path.h"
#include "base/text.h"

/* The real path of the deepest folder that exists; `missing` is then what follows it in `path`. */
static int find_existing(const char *path, char real[PATH_MAX], const char **missing)
{
	for (size_t length = strlen(path);;) {
		_cleanup_free_ char *head = text_format("%.*s/", (int)length, path);

		if (!head)
			return -ENOMEM;
		if (realpath(head, real)) {
			*missing = path + length;
			return 0;
		}
		if (errno != ENOENT || !length)
			return -errno;
		length = (const char *)memrchr(path, '/', length) - path;
	}
}

int cgroup_init(struct cgroup *cgroup, const char *path, struct error *error)
{
	_cleanup_free_ char *absolute =
		*path == '/' ? strdup(path) : text_format("/proc/self/cwd/%s", path);
	const char *missing = "";
	char real[PATH_MAX] = "";
	struct statfs system;
	int r = absolute ? find_existing(absolute, real, &missing) : -ENOMEM;

	*cgroup = (struct cgroup){.top_fd = -1, .exists = !*missing};
	if (r < 0)
		return error_system(error, r, "cannot open the cgroup %s", path);
	if (statfs(real, &system) < 0)
		return error_system(error, -errno, "cannot open the cgroup %s", path);
	cgroup->path = path_join(real, missing + strspn(missing, "/"));
	if (!cgroup->path)
		return error_no_memory(error);
	if (strlen(cgroup->path) >= PATH_MAX)
		return error_system(error, -ENAMETOOLONG, "cannot open the cgroup");

	const struct mount *mount = mounts_find(mounts_ours(), real);

	if (mount)
		cgroup->below = mounts_path_below(cgroup->path, mount->point);
	if (!mount || !cgroup->below || system.f_type != CGROUP2_SUPER_MAGIC)
		return error_set(error, -EINVAL,
				 "%s is not a directory of the cgroup v2 hierarchy; give one under "
				 "its mount point, or use --pid",
				 path);
	cgroup->top_fd = open(mount->point, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (cgroup->top_fd < 0)
		return error_system(error, -errno, "cannot open %s", mount->point);
	return 0;
}

void cgroup_deinit(struct cgroup *cgroup)
{
	free(TAKE_PTR(cgroup->path));
	cleanup_close(&cgroup->top_fd);
}
