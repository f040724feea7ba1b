#include "base/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/proc.h"
#include "base/text.h"

#define MAX_MOUNTINFO_BYTES (64 << 20)

struct mounts mounts_unknown;

static char *copy_path(const char *path)
{
	return strdup(strcmp(path, "/") ? path : "");
}

static struct mounts *allocate(const char *root_path)
{
	struct mounts *mounts = calloc(1, sizeof(*mounts));

	if (!mounts)
		return NULL;
	mounts->holds = 1;
	mounts->root_path = copy_path(root_path);
	if (!mounts->root_path)
		free(TAKE_PTR(mounts));
	return mounts;
}

struct mounts *mounts_create(const char *root_path)
{
	struct mounts *mounts = allocate(root_path);

	if (mounts)
		mounts->ours = mounts_hold(mounts_ours());
	return mounts;
}

int mounts_add(struct mounts *mounts, struct mount mount)
{
	_cleanup_free_ char *root = copy_path(mount.root), *point = copy_path(mount.point);

	if (!root || !point ||
	    ARRAY_RESERVE(mounts->items, mounts->capacity, mounts->count + 1) < 0)
		return -ENOMEM;
	mount.root = TAKE_PTR(root);
	mount.point = TAKE_PTR(point);
	mounts->items[mounts->count++] = mount;
	return 0;
}

struct mounts *mounts_hold(struct mounts *mounts)
{
	if (mounts && mounts != &mounts_unknown)
		mounts->holds++;
	return mounts;
}

void mounts_release(struct mounts *mounts)
{
	if (!mounts || mounts == &mounts_unknown || --mounts->holds)
		return;
	for (size_t i = 0; i < mounts->count; i++) {
		free(mounts->items[i].root);
		free(mounts->items[i].point);
	}
	mounts_release(mounts->ours);
	free(mounts->items);
	free(mounts->root_path);
	free(mounts);
}

bool mounts_equal(const struct mounts *a, const struct mounts *b)
{
	if (!a || !b || a == &mounts_unknown || b == &mounts_unknown)
		return a == b;
	if (a->count != b->count || a->ours != b->ours || strcmp(a->root_path, b->root_path) != 0)
		return false;
	for (size_t i = 0; i < a->count; i++) {
		const struct mount *left = &a->items[i], *right = &b->items[i];

		if (left->id != right->id || left->parent_id != right->parent_id ||
		    left->device != right->device || strcmp(left->root, right->root) != 0 ||
		    strcmp(left->point, right->point) != 0)
			return false;
	}
	return true;
}

bool mounts_has_id(const struct mounts *mounts, uint64_t id)
{
	for (size_t i = 0; i < mounts->count; i++)
		if (mounts->items[i].id == id)
			return true;
	return false;
}

const char *mounts_path_below(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	if (strncmp(path, directory, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return path + length;
}

/* The first mount on `parent` that the path meets. That mount hides any that lie deeper. */
static const struct mount *find_child(const struct mounts *mounts, const struct mount *parent,
				      const char *path)
{
	const struct mount *first = NULL;

	for (size_t i = 1; i < mounts->count; i++) {
		const struct mount *mount = &mounts->items[i];

		/* A lookup begins below whatever is mounted on the root itself. */
		if (mount->parent_id != parent->id || !*mount->point ||
		    !mounts_path_below(path, mount->point))
			continue;
		if (!first || strlen(mount->point) < strlen(first->point))
			first = mount;
	}
	return first;
}

const struct mount *mounts_find(const struct mounts *mounts, const char *path)
{
	const struct mount *mount = mounts->items;

	/* Bounded, since a table that was read during a change can have a cycle. */
	for (size_t depth = 0; depth < mounts->count; depth++) {
		const struct mount *child = find_child(mounts, mount, path);

		if (!child)
			return mount;
		mount = child;
	}
	return NULL;
}

/* mountinfo writes a space, among others, as \040. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *at = text; *at; at++) {
		if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
			*out++ = (at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0');
			at += 3;
		} else {
			*out++ = *at;
		}
	}
	*out = '\0';
	return text;
}

static int add_line(struct mounts *mounts, char *line)
{
	enum {
		ID,
		PARENT,
		DEVICE,
		ROOT,
		POINT,
		OPTIONS,
		FIELD_COUNT
	};
	char *fields[FIELD_COUNT], *colon;

	for (int i = 0; i < FIELD_COUNT; i++)
		fields[i] = strsep(&line, " ");
	if (!line)
		return 0;

	unsigned major = strtoul(fields[DEVICE], &colon, 10);

	if (*colon != ':')
		return -EINVAL;
	return mounts_add(mounts, (struct mount){
					  .id = strtoull(fields[ID], NULL, 10),
					  .parent_id = strtoull(fields[PARENT], NULL, 10),
					  .device = makedev(major, strtoul(colon + 1, NULL, 10)),
					  .root = unescape(fields[ROOT]),
					  .point = unescape(fields[POINT]),
					  .is_read_only = text_starts_with(fields[OPTIONS], "ro"),
				  });
}

static int put_root_first(struct mounts *mounts, uint64_t root_id)
{
	/* mountinfo leaves out the mount of a root that is not a mount point. */
	if (!mounts_has_id(mounts, root_id) &&
	    mounts_add(mounts, (struct mount){.id = root_id, .root = "", .point = ""}) < 0)
		return -ENOMEM;
	for (size_t i = 1; i < mounts->count; i++) {
		struct mount mount = mounts->items[i];

		if (mount.id == root_id) {
			mounts->items[i] = mounts->items[0];
			mounts->items[0] = mount;
		}
	}
	return 0;
}

static int read_mountinfo(struct mounts *mounts, int pid, int root_fd)
{
	_cleanup_(buffer_deinit) struct buffer content = {0};
	struct statx root;

	if (statx(root_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &root) < 0)
		return -errno;

	int r = proc_read(pid, "mountinfo", MAX_MOUNTINFO_BYTES, &content);

	for (char *text = (char *)content.data, *line; r == 0 && (line = strsep(&text, "\n"));)
		r = add_line(mounts, line);
	if (r < 0)
		return r;
	return put_root_first(mounts, root.stx_mnt_id);
}

struct mounts *mounts_list(int pid)
{
	_cleanup_(mounts_release_p) struct mounts *mounts = allocate("");
	_cleanup_close_ int root_fd = proc_open(pid, "root", O_PATH);

	if (!mounts || root_fd < 0 || read_mountinfo(mounts, pid, root_fd) < 0)
		return NULL;
	return TAKE_PTR(mounts);
}

struct mounts *mounts_ours(void)
{
	static struct mounts *ours;
	/* The kernel flags an open mountinfo, once, after each change. */
	static struct pollfd changes = {.fd = -1, .events = POLLPRI};

	if (ours && changes.fd >= 0 && poll(&changes, 1, 0) == 0)
		return ours;
	if (changes.fd < 0)
		changes.fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	mounts_release(ours);
	ours = mounts_list(getpid());
	return ours ? ours : &mounts_unknown;
}

/* Returns 1 if the process is in our mount namespace, 0 if not, or a negative errno. */
static int has_our_namespace(int pid)
{
	_cleanup_close_ int fd = proc_open(pid, "ns/mnt", O_PATH);
	struct stat theirs, ours;

	if (fd < 0)
		return fd;
	if (fstat(fd, &theirs) < 0 || stat("/proc/self/ns/mnt", &ours) < 0)
		return -errno;
	return theirs.st_ino == ours.st_ino;
}

struct mounts *mounts_read(int pid)
{
	_cleanup_close_ int root_fd = proc_open(pid, "root", O_PATH);
	int is_ours = has_our_namespace(pid);
	char link[32], root_path[PATH_MAX] = {0};

	snprintf(link, sizeof(link), "/proc/self/fd/%d", root_fd);
	if (is_ours < 0 || readlink(link, root_path, sizeof(root_path) - 1) < 0)
		return &mounts_unknown;
	if (is_ours && !strcmp(root_path, "/"))
		return NULL;

	_cleanup_(mounts_release_p) struct mounts *mounts = mounts_create(root_path);

	if (!mounts || (!is_ours && read_mountinfo(mounts, pid, root_fd) < 0))
		return &mounts_unknown;
	mounts->is_chroot = is_ours;
	return TAKE_PTR(mounts);
}
