#include "cover/state.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

/* The path goes into PATH, and into CC, which makefiles give to a shell without quotes. */
static bool needs_quotes(const char *path)
{
	return strpbrk(path, " \t\n:;,=\"'`\\$&|<>()[]{}*?#%");
}

/*
 * Whether nobody else could rename `folder`, or any above it. Those that do not exist yet will be
 * ours. A group is trusted, since many systems give each user one, with a umask to match.
 */
static bool is_safe_parent(const char *folder)
{
	_cleanup_free_ char *path = strdup(folder);
	struct stat status;

	for (char *at = path; at && strcmp(at, "/") != 0; at = dirname(at)) {
		if (stat(at, &status) < 0)
			continue;
		if (status.st_uid != 0 && status.st_uid != geteuid())
			return false;
		if (status.st_mode & S_IWOTH && !(status.st_mode & S_ISVTX))
			return false;
	}
	return path;
}

/* Makes the folder if need be. False unless it is then ours alone. */
static bool claim(const char *path)
{
	struct stat status;

	mkdir(path, 0700);
	return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH)) && access(path, W_OK) == 0;
}

/* Returns a path to free(), or NULL. */
static char *claim_in_home(void)
{
	const char *chosen = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	_cleanup_free_ char *parent = NULL;

	if (chosen && *chosen == '/')
		parent = strdup(chosen);
	else if (home && *home == '/' && access(home, W_OK) == 0)
		parent = text_format("%s/.local/state", home);
	if (!parent || !is_safe_parent(parent) || file_make_directories(AT_FDCWD, parent) < 0)
		return NULL;

	_cleanup_free_ char *real = realpath(parent, NULL);
	_cleanup_free_ char *path = real ? text_format("%s/profkeep", real) : NULL;

	return path && !needs_quotes(path) && is_safe_parent(real) && claim(path) ? TAKE_PTR(path)
										  : NULL;
}

int state_find(char **path, struct error *error)
{
	*path = claim_in_home();
	if (*path)
		return 0;

	/* Not $TMPDIR, which may be another at the next step of the build. */
	_cleanup_free_ char *fallback = text_format("/tmp/profkeep-%u", geteuid());

	if (!fallback)
		return error_no_memory(error);
	if (!claim(fallback))
		return error_set(
			error, -EACCES,
			"there is no private place for the compiler wrappers, in your home "
			"or as %s; set XDG_STATE_HOME to a folder that only you can write",
			fallback);
	*path = realpath(fallback, NULL);
	return *path ? 0 : error_no_memory(error);
}
