#include "toolchain/cargo_layout.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "toolchain/source_path.h"

#define MANIFEST "Cargo.toml"

static bool has(const char *folder, const char *name)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s", folder, name) < (int)sizeof(path) &&
	       access(path, F_OK) == 0;
}

/* What follows `folder` in `path`, from the slash on; NULL if `path` lies elsewhere. */
static const char *below(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return !strncmp(path, folder, length) && path[length] == '/' ? path + length : NULL;
}

/* Cargo puts its lock in each profile's folder, as target/debug, wherever the target folder is. */
static bool is_target(const char *folder)
{
	return has(folder, ".cargo-lock") || has(folder, ".rustc_info.json");
}

/* `cargo vendor` leaves this file in each crate. A copy in which the user works is the user's. */
static bool is_vendored(const char *package)
{
	char here[PATH_MAX];

	if (!has(package, ".cargo-checksum.json") || has(package, "target"))
		return false;
	return !getcwd(here, sizeof(here)) || (strcmp(here, package) != 0 && !below(here, package));
}

static bool is_named_as_tests(const char *name)
{
	return !strcmp(name, "tests.rs") || fnmatch("?*[_-]tests.rs", name, 0) == 0;
}

/* `relative` is from the workspace's root, and begins with a slash. */
static bool is_test_or_example(const char *relative)
{
	return strstr(relative, "/tests/") || strstr(relative, "/examples/") ||
	       strstr(relative, "/benches/") || is_named_as_tests(path_base_name(relative));
}

size_t cargo_layout_owner_length(const char *path)
{
	static const char *const FOLDERS[] = {"/tests/", "/examples/", "/benches/", "/target/",
					      "/vendor/"};
	const char *name = path_base_name(path);
	size_t own_length = name > path ? name - path - 1 : 0;

	/* Where the file's name is reason enough, a folder above its package does not count. */
	if (!strcmp(name, "build.rs"))
		return own_length;
	for (size_t length = own_length; length--;) {
		if (is_named_as_tests(name) && text_starts_with(path + length, "/src/"))
			break;
		for (size_t i = 0; i < ARRAY_SIZE(FOLDERS); i++)
			if (text_starts_with(path + length, FOLDERS[i]))
				return length;
	}
	return own_length;
}

int cargo_layout_is_auxiliary(const char *path, const char *directory)
{
	if (!text_ends_with(path, ".rs"))
		return 0;

	_cleanup_free_ char *package = strdup(path);
	_cleanup_free_ char *workspace = source_path_canonical(directory ? directory : "/");

	if (!package || !workspace)
		return -ENOMEM;
	do {
		char *slash = strrchr(package, '/');

		if (!slash)
			return 0;
		*slash = '\0';
		if (!has(package, MANIFEST) && is_target(package))
			return 1;
	} while (!has(package, MANIFEST));

	const char *in_package = path + strlen(package);
	/* Cargo runs rustc in the workspace's root, but --remap-path-prefix can hide that. */
	const char *in_workspace = has(workspace, MANIFEST) ? below(path, workspace) : NULL;

	return is_vendored(package) || !strcmp(in_package, "/build.rs") ||
	       is_test_or_example(in_workspace ? in_workspace : in_package);
}
