#include "objects/search.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/build_check.h"
#include "base/cleanup.h"
#include "base/text.h"

DEFINE_CLEANUP(FTS *, fts_close)

/* Programs have any name, and are told by their permissions. */
static const char *const PATTERNS[] = {"*.o",	 "*.os",   "*.obj", "*.lo",  "*.a",
				       "*.rlib", "*.gcno", "*.so",  "*.so.*"};

void found_files_deinit(struct found_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		free(files->items[i].path);
	free(files->items);
}

static int append(struct found_files *files, const char *path, bool is_named, struct error *error)
{
	_cleanup_free_ char *copy = strdup(path);

	if (!copy || ARRAY_RESERVE(files->items, files->capacity, files->count + 1) < 0)
		return error_no_memory(error);
	files->items[files->count++] = (struct found_file){TAKE_PTR(copy), is_named};
	return 0;
}

static bool may_hold_code(const FTSENT *file)
{
	for (size_t i = 0; i < ARRAY_SIZE(PATTERNS); i++)
		if (fnmatch(PATTERNS[i], file->fts_name, 0) == 0)
			return true;
	return file->fts_statp->st_mode & S_IXUSR;
}

/* rustc's incremental cache has objects too, from this build and from the one before. */
static bool is_passed_over(const FTSENT *folder)
{
	if (strcmp(folder->fts_name, "incremental") != 0)
		return !strcmp(folder->fts_name, ".git");

	_cleanup_free_ char *lock = text_format("%s/../.cargo-lock", folder->fts_path);

	return lock && access(lock, F_OK) == 0;
}

static int walk(struct found_files *files, char *folder, struct error *error)
{
	_cleanup_(fts_close_p) FTS *tree =
		fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	int r = 0;

	for (FTSENT *entry; tree && r == 0 && (errno = 0, entry = fts_read(tree));) {
		if (entry->fts_info == FTS_D && is_passed_over(entry))
			fts_set(tree, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F && may_hold_code(entry) &&
			 !build_check_owns_path(entry->fts_path))
			r = append(files, entry->fts_path, false, error);
		else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
			 (entry->fts_info == FTS_NS && entry->fts_errno != ENOENT))
			r = error_system(error, -entry->fts_errno, "cannot search %s",
					 entry->fts_path);
	}
	if (r == 0 && errno)
		return error_system(error, -errno, "cannot search %s", folder);
	return r;
}

int found_files_add(struct found_files *files, const char *path, struct error *error)
{
	_cleanup_free_ char *real = realpath(path, NULL);
	struct stat status;

	if (!real || stat(real, &status) < 0)
		return error_system(error, -errno, "cannot open %s", path);
	return S_ISDIR(status.st_mode) ? walk(files, real, error)
				       : append(files, real, true, error);
}

/* Of two with one path, the named file comes first. */
static int compare_files(const void *left, const void *right)
{
	const struct found_file *a = left, *b = right;
	int order = strcmp(a->path, b->path);

	return order ? order : COMPARE(b->is_named, a->is_named);
}

void found_files_sort(struct found_files *files)
{
	size_t kept = 0;

	if (files->count)
		qsort(files->items, files->count, sizeof(*files->items), compare_files);
	for (size_t i = 0; i < files->count; i++) {
		if (kept && !strcmp(files->items[kept - 1].path, files->items[i].path))
			free(files->items[i].path);
		else
			files->items[kept++] = files->items[i];
	}
	files->count = kept;
}
