#include "harness/shim.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "harness/ctest.h"

/* The link that hooks/gnu.make runs. It stands for no tool. */
#define MAKE_HELPER "hook-ctest"

/* As a shell has them. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

const char *const shim_tools[] = {"ctest", "cmake", "ninja", NULL};

/* Passes over the shims of every profkeep: those of two nested runs would run each other. */
static bool is_real_tool(const char *path)
{
	_cleanup_free_ char *target = realpath(path, NULL);
	_cleanup_free_ char *self = realpath("/proc/self/exe", NULL);
	struct stat status;

	if (!target || !strcmp(path_base_name(target), "profkeep") ||
	    (self && !strcmp(target, self)))
		return false;
	return stat(target, &status) == 0 && S_ISREG(status.st_mode) && access(target, X_OK) == 0;
}

static int become_tool(const char *name, char **argv)
{
	_cleanup_free_ char *tool = subprocess_search_path(name, getenv("PATH"), is_real_tool);

	if (!tool) {
		log_message("cannot run %s: command not found", name);
		return STATUS_NOT_FOUND;
	}
	ctest_hook_for_command(argv);
	/* CMake finds its modules and its other programs by this word. */
	argv[0] = tool;
	execvp(tool, argv);
	log_message("cannot run %s: %s", tool, strerror(errno));
	return STATUS_CANNOT_RUN;
}

int shim_main(char **argv)
{
	const char *name = path_base_name(argv[0] ? argv[0] : "");

	if (!strcmp(name, MAKE_HELPER)) {
		ctest_hook_tree(".");
		return 0;
	}
	for (const char *const *tool = shim_tools; *tool; tool++)
		if (!strcmp(name, *tool))
			return become_tool(name, argv);
	return -1;
}
