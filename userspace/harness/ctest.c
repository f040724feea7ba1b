#include "harness/ctest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "harness/hooks.h"

#define TEST_FILE "CTestTestfile.cmake"
#define MAX_TEST_FILE_BYTES (1U << 30)
/* A file that begins otherwise is the project's own, or has the lines already. */
#define GENERATED_HEADING "# CMake generated Testfile"
/* How far below the sources a preset's build tree is looked for, as in out/build/debug. */
#define MAX_PRESET_DEPTH 4

static const char added_lines[] =
	"if(DEFINED ENV{" HOOKS_VARIABLE "}) # Added by profkeep, to label the tests\n"
	"  include(\"$ENV{" HOOKS_VARIABLE "}/ctest.cmake\" OPTIONAL)\n"
	"endif()\n";

/* Keeps the file's owner, mode and time, so that no build tool sees a change. */
static int add_lines(int dir_fd)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	struct stat before;

	if (fstatat(dir_fd, TEST_FILE, &before, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(before.st_mode))
		return 0;
	/* Parallel makes get here together. The lock goes with the descriptor. */
	flock(dir_fd, LOCK_EX);

	int r = file_read(dir_fd, TEST_FILE, MAX_TEST_FILE_BYTES, &text);

	if (r < 0 || !text_starts_with((char *)text.data, GENERATED_HEADING))
		return r;

	struct iovec pieces[] = {{(void *)added_lines, strlen(added_lines)},
				 {text.data, text.size}};
	struct timespec times[] = {before.st_atim, before.st_mtim};

	r = file_replace_pieces(dir_fd, TEST_FILE, pieces, ARRAY_SIZE(pieces));
	if (r < 0)
		return r;
	if (geteuid() == 0 && fchownat(dir_fd, TEST_FILE, before.st_uid, before.st_gid, 0) < 0)
		return -errno;
	fchmodat(dir_fd, TEST_FILE, before.st_mode & ACCESSPERMS, 0);
	utimensat(dir_fd, TEST_FILE, times, 0);
	return 0;
}

static bool is_in_build_tree(int dir_fd)
{
	return faccessat(dir_fd, "CMakeCache.txt", F_OK, 0) == 0 ||
	       faccessat(dir_fd, TEST_FILE, F_OK, 0) == 0;
}

static bool may_hold_tests(int dir_fd, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_name[0] == '.' || !strcmp(entry->d_name, "CMakeFiles"))
		return false;
	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(dir_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(status.st_mode);
}

/* Goes through all of each build tree that begins within `levels` levels, `path` being the first.
 */
static void search(const char *path, size_t levels)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;

	int fd = dirfd(directory), r = add_lines(fd);

	flock(fd, LOCK_UN);
	if (r < 0)
		log_message("the tests in %s will have no labels: cannot change its " TEST_FILE
			    ": %s",
			    path, strerror(-r));
	levels = is_in_build_tree(fd) ? SIZE_MAX : levels - 1;
	for (struct dirent *entry; levels && (entry = readdir(directory));) {
		if (!may_hold_tests(fd, entry))
			continue;

		_cleanup_free_ char *below = text_format("%s/%s", path, entry->d_name);

		if (below)
			search(below, levels);
	}
	closedir(directory);
}

void ctest_hook_tree(const char *directory)
{
	if (getenv(HOOKS_VARIABLE))
		search(directory, 1);
}

/* The last value of an option, as in "--name VALUE", "--name=VALUE" or "-nVALUE"; or `otherwise`.
 */
static const char *option_value(char *const *command, const char *name, const char *otherwise)
{
	const char *value = otherwise;
	bool is_short = name[1] != '-';

	for (char *const *word = command + 1; *word && strcmp(*word, "--") != 0; word++) {
		if (!text_starts_with(*word, name))
			continue;

		const char *rest = *word + strlen(name);

		if (!*rest && word[1])
			value = word[1];
		else if (*rest && is_short)
			value = rest;
		else if (*rest == '=')
			value = rest + 1;
	}
	return value;
}

void ctest_hook_for_command(char *const *command)
{
	const char *tool = path_base_name(command[0]), *directory = NULL;

	if (!getenv(HOOKS_VARIABLE))
		return;
	if (!strcmp(tool, "ninja"))
		directory = option_value(command, "-C", ".");
	else if (!strcmp(tool, "ctest"))
		directory = option_value(command, "--test-dir", ".");
	else if (!strcmp(tool, "cmake"))
		directory = option_value(command, "--build", NULL);
	if (!directory)
		return;
	if (option_value(command, "--preset", NULL))
		search(".", 1 + MAX_PRESET_DEPTH);
	search(directory, 1);
}
