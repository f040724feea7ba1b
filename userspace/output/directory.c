#include "output/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/kept.h"
#include "collect/label_file.h"
#include "collect/named.h"
#include "output/journal.h"
#include "output/source_list.h"
#include "toolchain/registry.h"
#include "toolchain/tally_files.h"

#define MAX_DEPTH 512

/* The files that every run may have. Each toolchain has two such lists of its own. */
static const char *const results[] = {
	NAMED_FILE,
	LABELS_FILE,
	PROCESSES_FILE,
	SOURCE_LIST_FILE,
	NEVER_RUN_FILE,
	NEVER_RUN_FOLDER,
	MODULE_NAME_PATTERN TALLY_FILE_SUFFIX,
	NULL,
};
static const char *const leftovers[] = {
	NAMED_FILE FILE_PARTIAL_SUFFIX,
	PROCESSES_FILE FILE_PARTIAL_SUFFIX,
	SOURCE_LIST_FILE FILE_PARTIAL_SUFFIX,
	NEVER_RUN_FILE FILE_PARTIAL_SUFFIX,
	MODULE_NAME_PATTERN TALLY_FILE_SUFFIX FILE_PARTIAL_SUFFIX,
	JOURNAL_FILE,
	KEPT_FOLDER,
	NULL,
};

static bool matches(const char *const *patterns, const char *name)
{
	while (*patterns && fnmatch(*patterns, name, 0) != 0)
		patterns++;
	return *patterns;
}

/* Whether a new run removes the file of this name. */
static bool is_cleared(const char *name, bool keep_results)
{
	bool is_result = matches(results, name), is_leftover = matches(leftovers, name);

	for (size_t i = 0; toolchains[i]; i++) {
		is_result |= matches(toolchains[i]->results, name);
		is_leftover |= matches(toolchains[i]->leftovers, name);
	}
	return is_leftover || (is_result && !keep_results);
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
	if (r < 0)
		return r;
	return unlinkat(dir_fd, name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

/* Removes the files of an earlier run. With `only_look`, fails at the first such file instead. */
static int visit(int dir_fd, bool keep_results, bool only_look, struct error *error)
{
	_cleanup_(closedir_p) DIR *listing = open_listing(dir_fd, ".");
	struct dirent *entry;

	while (listing && (errno = 0, entry = readdir(listing))) {
		const char *name = entry->d_name;

		if (!is_cleared(name, keep_results))
			continue;
		if (only_look)
			return error_set(error, -EEXIST, "its '%s' is not from profkeep", name);

		int r = remove_tree(dir_fd, name, 0);

		if (r < 0)
			return error_system(error, r, "cannot remove the earlier %s", name);
	}
	return errno ? error_system(error, -errno, "cannot list it") : 0;
}

int directory_clear(int dir_fd, bool keep_results, struct error *error)
{
	return visit(dir_fd, keep_results, false, error);
}

void directory_remove_kept(int dir_fd)
{
	remove_tree(dir_fd, KEPT_FOLDER, 0);
}

int directory_explain(int code, const char *path, const char *name, struct error *error)
{
	if (code == -EBADMSG)
		return error_set(error, code, "%s/%s is half-written or damaged", path, name);
	return error_system(error, code, "cannot read %s/%s", path, name);
}

int directory_read_json(int dir_fd, const char *path, const char *name, unsigned newest,
			json_object **out, struct error *error)
{
	_cleanup_json_ json_object *file = NULL;
	int r = json_read_file(dir_fd, name, RUN_MAX_BYTES, &file);
	unsigned long long format = json_get_u64(file, "format");

	*out = NULL;
	if (r == -ENOENT)
		return 0;
	if (r < 0 || !format)
		return directory_explain(r < 0 ? r : -EBADMSG, path, name, error);
	if (format > newest)
		return error_set(error, -ENOTSUP,
				 "%s/%s has format %llu, which is newer than this profkeep's; "
				 "upgrade profkeep",
				 path, name, format);
	*out = TAKE_PTR(file);
	return 0;
}

int directory_read_run(int dir_fd, const char *path, json_object **run, struct error *error)
{
	_cleanup_json_ json_object *read = NULL;
	int r = json_read_file(dir_fd, RUN_FILE, RUN_MAX_BYTES, &read);
	uint64_t format = json_get_u64(read, "format");

	if (r == -ENOENT)
		return error_set(error, r,
				 "%s has no " RUN_FILE
				 ": it is not the output of 'profkeep run', or is half-written",
				 path);
	if (r == -EBADMSG)
		return error_set(error, r,
				 "%s/" RUN_FILE " is half-written or damaged: it is not JSON",
				 path);
	if (r < 0)
		return error_system(error, r, "cannot read %s/" RUN_FILE, path);
	if (!format)
		return error_set(error, -EBADMSG,
				 "%s/" RUN_FILE " is damaged: it has no \"format\"", path);
	if (format > RUN_FORMAT)
		return error_set(error, -ENOTSUP,
				 "%s/" RUN_FILE " has format %llu, which is newer than this "
				 "profkeep's (%d); upgrade profkeep",
				 path, (unsigned long long)format, RUN_FORMAT);
	if (!json_get(read, "modules", json_type_array))
		return error_set(error, -EBADMSG,
				 "%s/" RUN_FILE " is damaged: it has no \"modules\"", path);
	*run = TAKE_PTR(read);
	return 0;
}

int directory_open(const char *path, json_object **earlier, struct error *error)
{
	int made = *path ? file_make_directories(AT_FDCWD, path) : -ENOENT;
	_cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_system(error, made < 0 ? made : -errno, "cannot use %s for the output",
				    path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_set(
			error, -EBUSY,
			"another profkeep is writing to %s; wait for it, or choose another "
			"directory with -o",
			path);

	int r = directory_read_run(fd, path, earlier, error);

	if (r == -ENOENT) {
		r = visit(fd, false, true, error);
		if (r < 0)
			error_write(error, 0, "will not write to %s: %s", path, error->text);
	}
	/* A file of this name may be anybody's. */
	if (r == -EBADMSG)
		error_write(error, 0, "%s, or is not from profkeep", error->text);
	if (r == -ENOTSUP)
		return error_set(error, r, "%s, or choose another directory with -o", error->text);
	if (r < 0)
		return error_set(error, r, "%s; remove it, or choose another directory with -o",
				 error->text);
	return TAKE_FD(fd);
}
