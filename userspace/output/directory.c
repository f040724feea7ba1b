#include "output/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"
#include "collect/label_file.h"
#include "collect/named.h"
#include "output/journal.h"
#include "source/process/unlinked.h"

#define MAX_RUN_BYTES (1ULL << 30)
#define MAX_DEPTH 512
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define MODULE_FILES "*-" HEX4 HEX4 HEX4 ".profraw"

DEFINE_CLEANUP(DIR *, closedir)

static const char *const counts[] = {MODULE_FILES, "stock-[0-9]*-[0-9]*.profraw",
				     "gcda",	   NAMED_FILE,
				     LABELS_FILE,  PROCESSES_FILE,
				     NULL};
static const char *const leftovers[] = {MODULE_FILES FILE_PARTIAL_SUFFIX,
					NAMED_FILE FILE_PARTIAL_SUFFIX,
					PROCESSES_FILE FILE_PARTIAL_SUFFIX,
					JOURNAL_FILE,
					UNLINKED_DIRECTORY,
					NULL};

static bool matches(const char *const *patterns, const char *name)
{
	while (*patterns && fnmatch(*patterns, name, 0) != 0)
		patterns++;
	return *patterns;
}

static DIR *open_listing(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		cleanup_close(&fd);
	return listing;
}

static int remove_tree(int dir_fd, const char *name, int depth)
{
	if (unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR || depth == MAX_DEPTH)
		return -errno;

	_cleanup_(closedir_p) DIR *listing = open_listing(dir_fd, name);
	int r = listing ? 0 : -errno;

	for (struct dirent *entry; listing && r == 0 && (entry = readdir(listing));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			r = remove_tree(dirfd(listing), entry->d_name, depth + 1);
	return r ?: unlinkat(dir_fd, name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

/* Removes our files, or with `only_look` fails at the first. */
static int visit(int dir_fd, bool keep_counts, bool only_look, struct error *error)
{
	_cleanup_(closedir_p) DIR *listing = open_listing(dir_fd, ".");
	struct dirent *entry;

	while (listing && (errno = 0, entry = readdir(listing))) {
		const char *name = entry->d_name;

		if (!matches(leftovers, name) && (keep_counts || !matches(counts, name)))
			continue;
		if (only_look)
			return error_set(error, -EEXIST, "its '%s' is not from profkeep", name);

		int r = remove_tree(dir_fd, name, 0);

		if (r < 0)
			return error_system(error, r, "cannot remove the earlier %s", name);
	}
	return errno ? error_system(error, -errno, "cannot list it") : 0;
}

int directory_clear(int dir_fd, bool keep_counts, struct error *error)
{
	return visit(dir_fd, keep_counts, false, error);
}

int directory_read_run(int dir_fd, const char *path, json_object **run, struct error *error)
{
	_cleanup_json_ json_object *read = NULL;
	int r = json_read_file(dir_fd, RUN_FILE, MAX_RUN_BYTES, &read);
	uint64_t format = json_get_u64(read, "format");

	if (r < 0 && r != -EBADMSG)
		return error_system(error, r, "cannot read %s/" RUN_FILE, path);
	if (format > RUN_FORMAT)
		return error_set(
			error, -ENOTSUP,
			"%s has format %llu, from a newer profkeep; this one reads up to %d", path,
			(unsigned long long)format, RUN_FORMAT);
	if (!format || !json_get(read, "modules", json_type_array))
		return error_set(error, -EBADMSG,
				 "%s/" RUN_FILE " is damaged, or not from profkeep", path);
	*run = TAKE_PTR(read);
	return 0;
}

int directory_open(const char *path, json_object **earlier, struct error *error)
{
	int made = *path ? file_make_directories(AT_FDCWD, path) : -ENOENT;
	_cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_system(error, made ?: -errno, "cannot use %s for the output", path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_set(
			error, -EBUSY,
			"another profkeep is writing to %s; wait for it, or choose another "
			"directory with -o",
			path);

	int r = directory_read_run(fd, path, earlier, error);

	if (r == -ENOENT && (r = visit(fd, false, true, error)) < 0)
		error_write(error, 0, "will not write to %s: %s", path, error->text);
	if (r < 0)
		return error_set(error, r, "%s; remove it, or choose another directory with -o",
				 error->text);
	return TAKE_FD(fd);
}
