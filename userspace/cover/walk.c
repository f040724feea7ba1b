#include "cover/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <string.h>

#include "base/build_check.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "wrapper/set.h"

DEFINE_CLEANUP(FTS *, fts_close)

bool walk_is_worktree(const char *folder)
{
	_cleanup_free_ char *path = text_format("%s/.git", folder);
	_cleanup_(buffer_deinit) struct buffer text = {0};

	if (!path || file_read(AT_FDCWD, path, PATH_MAX, &text) < 0)
		return false;

	/* The file of a submodule, which is part of the project, leads into "modules". */
	const char *rest = strstr((char *)text.data, "/worktrees/");

	return rest && !strstr(rest, "/modules/");
}

static bool is_skipped(const FTSENT *folder)
{
	const char *name = folder->fts_name, *path = folder->fts_path;

	if (folder->fts_level == FTS_ROOTLEVEL)
		return false;
	/* libtool builds in .libs. */
	if (*name == '.')
		return strcmp(name, ".libs") != 0;
	if (!strcmp(name, "node_modules") || !strcmp(name, "site-packages"))
		return true;
	if (!strcmp(name, "lib") && file_exists_in(path, WRAPPER_PROGRAM))
		return true;
	return build_check_owns_path(path) || !strcmp(name, "meson-private") ||
	       file_exists_in(path, ".fingerprint") || walk_is_worktree(path);
}

int walk_project(const char *folder, int depth, int (*visit)(void *context, const char *path),
		 void *context)
{
	char *const roots[] = {(char *)folder, NULL};
	_cleanup_(fts_close_p) FTS *walk =
		fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	const char *home = getenv("HOME");
	int r = walk ? 0 : -ENOMEM;

	/* These hold much more than one project. */
	if (!strcmp(folder, "/") || !strcmp(folder, "/tmp") ||
	    (home && !strcmp(folder, home) && !file_exists_in(folder, "Makefile")))
		depth = 1;
	for (FTSENT *entry; r == 0 && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D && (entry->fts_level >= depth || is_skipped(entry)))
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F)
			r = visit(context, entry->fts_path);
	}
	return r;
}
