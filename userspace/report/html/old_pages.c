#include "report/html/old_pages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "report/html/site.h"
#include "report/html/test_data.h"

/* The files of one kind that a report has. */
struct signature {
	const char *suffix;
	const char *start;
};

static const struct signature SOURCE_PAGES = {SITE_SOURCE_SUFFIX, SITE_PAGE_START};
static const struct signature TEST_DATA = {".js", TEST_DATA_START};

/* Returns 1 if it removed the file, 0 if that is absent or another's, or a negative errno. */
static int remove_file(int dir_fd, const char *name, const char *start)
{
	char head[sizeof(SITE_PAGE_START)];
	size_t size = strlen(start);
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
		return 0;

	_cleanup_close_ int fd =
		openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || file_read_at(fd, head, size, 0) < 0 || memcmp(head, start, size) != 0)
		return 0;
	return unlinkat(dir_fd, name, 0) < 0 ? -errno : 1;
}

/* Returns the same for the files in a folder and below it. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int remove_below(int parent_fd, const char *name, const struct signature *signature)
{
	_cleanup_close_ int fd = openat(parent_fd, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES
			       ? 0
			       : -errno;

	_cleanup_(closedir_p) DIR *dir = fdopendir(fd);
	bool has_removed = false;

	if (!dir)
		return -errno;
	fd = -1;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		int r = 0;

		if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		if (text_ends_with(entry->d_name, signature->suffix))
			r = remove_file(dirfd(dir), entry->d_name, signature->start);
		if (r == 0)
			r = remove_below(dirfd(dir), entry->d_name, signature);
		if (r < 0)
			return r;
		has_removed |= r;
	}
	/* This fails, as it should, while the folder holds anything else. */
	if (has_removed)
		unlinkat(parent_fd, name, AT_REMOVEDIR);
	return has_removed;
}

int old_pages_remove(const char *folder, struct error *error)
{
	_cleanup_close_ int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int r = fd < 0 ? -errno : 0;

	/* The front page goes first and comes last, so a report that was cut short has none. */
	if (r >= 0)
		r = remove_file(fd, SITE_FRONT_PAGE, SITE_PAGE_START);
	if (r >= 0)
		r = remove_file(fd, SITE_CHANGES_PAGE, SITE_PAGE_START);
	if (r >= 0)
		r = remove_below(fd, SITE_SOURCES_FOLDER, &SOURCE_PAGES);
	if (r >= 0)
		r = remove_below(fd, SITE_ASSETS_FOLDER, &TEST_DATA);
	return r < 0 ? error_system(error, r, "cannot remove the earlier report in %s", folder) : 0;
}
