#include "report/change/untracked.h"

#include "base/path.h"
#include "base/text.h"
#include "diff/line_map.h"
#include "diff/series.h"
#include "syntax/tokens.h"

/* CMake, Meson, Autoconf and Cargo each leave one of these at the top of a build folder. */
static const char *const BUILD_MARKS[] = {"CMakeCache.txt", "meson-info", "config.status",
					  "CACHEDIR.TAG"};

static bool is_in_build_folder(const char *tree, const char *path)
{
	if (strstr(path, "CMakeFiles/"))
		return true;
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		for (size_t i = 0; i < ARRAY_SIZE(BUILD_MARKS); i++) {
			_cleanup_free_ char *mark = text_format(
				"%s/%.*s/%s", tree, (int)(slash - path), path, BUILD_MARKS[i]);

			if (mark && access(mark, F_OK) == 0)
				return true;
		}
	}
	return false;
}

/* 1 if `added` is much like the `deleted` file, 0 if not, or -ENOMEM. */
static int is_renamed(const struct patch_file *deleted, const struct patch_file *added)
{
	_cleanup_(digests_deinit) struct digests old = {0};
	_cleanup_(digests_deinit) struct digests new = {0};
	_cleanup_(line_map_deinit) struct line_map map = {0};

	if (deleted->paths[SIDE_NEW] || !deleted->is_whole ||
	    language_of(deleted->paths[SIDE_OLD]) != language_of(added->paths[SIDE_NEW]))
		return 0;
	if (patch_file_digest(deleted, SIDE_OLD, &old) < 0 ||
	    patch_file_digest(added, SIDE_NEW, &new) < 0 || line_map_match(&map, &old, &new) < 0)
		return -ENOMEM;
	return line_map_is_similar(&map, new.count);
}

/* 1 if the file stays in the change as it is, 0 if it must go, or -ENOMEM. */
static int settle(struct patch *patch, struct patch_file *file, const char *tree,
		  const struct run_sources *sources)
{
	const char *name = file->paths[SIDE_NEW];
	_cleanup_free_ char *path = path_join(tree, name);

	if (!path)
		return -ENOMEM;
	if ((!language_of(name) && !source_facts_find(sources->table, path)) ||
	    is_in_build_folder(tree, name))
		return 0;
	/* With no lines yet, it agrees with any text as its new side. */
	if (patch_fill(patch, file, path) < 0)
		return -ENOMEM;
	for (size_t i = 0; file->is_whole && i < patch->file_count; i++) {
		int r = is_renamed(&patch->files[i], file);

		if (r != 0)
			return r < 0 ? r : series_join(&patch->files[i], file);
	}
	return file->is_whole;
}

int untracked_settle(struct patch *patch, const char *tree, const struct run_sources *sources)
{
	for (size_t i = patch->file_count; i--;) {
		struct patch_file *file = &patch->files[i];
		int r = file->is_untracked ? settle(patch, file, tree, sources) : 1;

		if (r < 0)
			return r;
		if (r == 0)
			patch_remove_file(patch, i);
	}
	return 0;
}
