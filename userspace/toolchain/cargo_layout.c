#include "toolchain/cargo_layout.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "toolchain/source_path.h"

#define MANIFEST "Cargo.toml"

/* Cargo puts its lock in each profile's folder, as target/debug, wherever the target folder is. */
static bool is_target(const char *folder)
{
	return file_exists_in(folder, ".cargo-lock") || file_exists_in(folder, ".rustc_info.json");
}

/* `cargo vendor` leaves this file in each crate. A copy in which the user works is the user's. */
static bool is_vendored(const char *package)
{
	char here[PATH_MAX];

	if (!file_exists_in(package, ".cargo-checksum.json") || file_exists_in(package, "target"))
		return false;
	return !getcwd(here, sizeof(here)) || !path_is_within(here, package);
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
		if (!file_exists_in(package, MANIFEST) && is_target(package))
			return 1;
	} while (!file_exists_in(package, MANIFEST));

	const char *in_package = path + strlen(package);
	/* Cargo runs rustc in the workspace's root, but --remap-path-prefix can hide that. */
	bool is_in_workspace = strcmp(workspace, "/") != 0 && path_is_within(path, workspace) &&
			       file_exists_in(workspace, MANIFEST);

	return is_vendored(package) || !strcmp(in_package, "/build.rs") ||
	       is_test_or_example(is_in_workspace ? path + strlen(workspace) : in_package);
}
