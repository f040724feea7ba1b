#include "base/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define MAX_LINKS 40 /* as in the kernel */

/* A file's place in its file system, which is the same wherever that is mounted. */
struct spot {
	uint64_t device;
	char path[PATH_MAX]; /* within its file system */
};

static bool join(char out[PATH_MAX], const char *head, const char *tail)
{
	return snprintf(out, PATH_MAX, "%s%s", head, tail) < PATH_MAX;
}

static bool find_spot(const struct mounts *mounts, const char *path, struct spot *spot)
{
	const struct mount *mount = mounts_find(mounts, path);

	if (!mount || !mount->device)
		return false;
	spot->device = mount->device;
	return join(spot->path, mount->root, path + strlen(mount->point));
}

static bool leads_to(const struct mounts *mounts, const char *path, const struct spot *wanted)
{
	struct spot spot;

	return find_spot(mounts, path, &spot) && spot.device == wanted->device &&
	       !strcmp(spot.path, wanted->path);
}

/*
 * Whether our `path` leads to `spot`. It has to lead there both when the process started and now: a
 * container's file system may be gone, and the next container's may have got its device number.
 */
static bool is_our_way(const struct mounts *mounts, const char *path, const struct spot *spot)
{
	return leads_to(mounts->ours, path, spot) && leads_to(mounts_ours(), path, spot);
}

/*
 * Turns the process's `path`, which has no links or dots, into our path. The same path is best, and
 * otherwise a writable mount is preferred. Returns false if no mount of ours leads there.
 */
static bool translate(const struct mounts *mounts, const char *path, char out[PATH_MAX])
{
	const struct mount *best = NULL;
	char candidate[PATH_MAX];
	struct spot spot;

	if (mounts->is_chroot)
		return join(out, mounts->root_path, path);
	if (!find_spot(mounts, path, &spot))
		return false;
	if (is_our_way(mounts, path, &spot))
		return join(out, path, "");
	for (size_t i = 0; i < mounts->ours->count && (!best || best->is_read_only); i++) {
		const struct mount *mount = &mounts->ours->items[i];
		const char *rest = mounts_path_below(spot.path, mount->root);

		if (mount->device != spot.device || !rest || !join(candidate, mount->point, rest) ||
		    !is_our_way(mounts, candidate, &spot))
			continue;
		best = mount;
		join(out, candidate, "");
	}
	return best;
}

/* Works out the links and dots of `path`. A folder that we cannot reach is taken as it is named. */
static int follow_links(const struct mounts *mounts, const char *path, char done[PATH_MAX])
{
	char left[PATH_MAX], ours[PATH_MAX], target[PATH_MAX];
	int links = 0;

	*done = '\0';
	if (!join(left, path, ""))
		return -ENAMETOOLONG;
	for (const char *at = left; *(at += strspn(at, "/"));) {
		size_t length = strcspn(at, "/"), end = strlen(done);
		const char *name = at;

		at += length;
		if (length <= 2 && !strncmp(name, "..", length)) {
			if (length == 2 && end)
				*strrchr(done, '/') = '\0';
			continue;
		}
		if (end + 1 + length >= PATH_MAX)
			return -ENAMETOOLONG;
		snprintf(done + end, PATH_MAX - end, "/%.*s", (int)length, name);
		if (!translate(mounts, done, ours))
			continue;

		ssize_t size = readlink(ours, target, sizeof(target));

		if (size <= 0)
			continue;
		if (++links > MAX_LINKS)
			return -ELOOP;
		if (size + strlen(at) >= PATH_MAX)
			return -ENAMETOOLONG;
		memcpy(target + size, at, strlen(at) + 1);
		join(left, target, "");
		at = left;
		done[*target == '/' ? 0 : end] = '\0';
	}
	return 0;
}

/* Whether the folder that was mounted, or made the root, has been removed since. */
static bool has_lost_its_mount(const struct mounts *mounts, const char *path)
{
	const struct mount *mount = mounts->is_chroot ? NULL : mounts_find(mounts, path);
	char ours[PATH_MAX];

	return translate(mounts, mount ? mount->point : "", ours) && *ours &&
	       faccessat(AT_FDCWD, ours, F_OK, AT_EACCESS) < 0 && errno == ENOENT;
}

int reach_path(const struct mounts *mounts, const char *path, char **out)
{
	char plain[PATH_MAX], ours[PATH_MAX];
	int r = follow_links(mounts, path, plain);

	if (r < 0)
		return r;
	if (!translate(mounts, plain, ours) || has_lost_its_mount(mounts, plain))
		return -ENOENT;
	*out = strdup(ours);
	return *out ? 0 : -ENOMEM;
}
