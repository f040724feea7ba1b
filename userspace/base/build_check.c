#include "base/build_check.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/path.h"
#include "base/text.h"

#define CMAKE_FOLDER "/CMakeFiles/"
#define HEX "[0-9a-f]"
#define CMAKE_CHECK_TARGET "cmTC_" HEX HEX HEX HEX HEX

/* The folders of CMakeFiles that are for checks. The last is named after CMake's version. */
static const char *const CMAKE_CHECK_FOLDERS[] = {
	"CMakeScratch", "CMakeTmp",	     "Check[A-Z]*",   "Find[A-Z]*",
	"_CMake*",	"FortranCInterface", "[0-9]*.[0-9]*",
};

static bool is_cmake_check_folder(const char *name)
{
	/* Each target has such a folder, and the user names the targets. */
	if (text_ends_with(name, ".dir"))
		return fnmatch(CMAKE_CHECK_TARGET ".dir", name, 0) == 0;
	for (size_t i = 0; i < ARRAY_SIZE(CMAKE_CHECK_FOLDERS); i++)
		if (fnmatch(CMAKE_CHECK_FOLDERS[i], name, 0) == 0)
			return true;
	return false;
}

bool build_check_owns_path(const char *path)
{
	const char *cmake = strstr(path, CMAKE_FOLDER);
	char folder[NAME_MAX + 1];

	if (strstr(path, "/meson-private/") || strstr(path, "/conftest.dir/") ||
	    fnmatch(CMAKE_CHECK_TARGET, path_base_name(path), 0) == 0)
		return true;
	if (!cmake)
		return false;
	cmake += strlen(CMAKE_FOLDER);
	snprintf(folder, sizeof(folder), "%.*s", (int)strcspn(cmake, "/"), cmake);
	return is_cmake_check_folder(folder);
}

bool build_check_has_name(const char *path)
{
	const char *name = path_base_name(path);

	return !strcmp(name, "conftest") || text_starts_with(name, "conftest.");
}

void build_check_add_source(struct build_check_sources *sources, const char *path, bool exists)
{
	sources->has_deleted |= build_check_has_name(path) && !exists;
	sources->has_users |= build_check_has_name(path) && exists;
}

bool build_check_is_autoconfs(const struct build_check_sources *sources, bool seems_one)
{
	return !sources->has_users && (sources->has_deleted || seems_one);
}
