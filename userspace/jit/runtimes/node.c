/*
 * Node's row. The jitdump has lines and times, but V8 buffers it, so a signal cuts it short. The
 * perf map is written line by line. So node gets both.
 *
 * Each flag can do harm, and is left out where it would:
 *
 * - Node exits if NODE_OPTIONS has a flag that its version does not allow there.
 * - Both flags make V8 open a log in the working directory. If that fails, the log goes to the
 *   program's standard output.
 * - V8 aborts if it cannot write the map. In node 26 it does so for the jitdump too, which is in
 *   the working directory.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "jit/runtimes/setup.h"

#define UNKNOWN_VERSION INT_MAX /* taken for the newest */
#define FIRST_WITH_PERF_FLAGS 10
#define FIRST_WITH_ALL_FLAGS 12
/* Up to this version, --perf-basic-prof-only-functions opens no log. */
#define LAST_WITHOUT_LOG 22

/* Asking node would take 30 ms or more, so this reads the header that is installed with it. */
static int find_major_version(const char *program)
{
	static const char mark[] = "#define NODE_MAJOR_VERSION ";
	bool is_node = text_starts_with(path_base_name(program), "node");
	_cleanup_free_ char *node = setup_find_program(is_node ? program : "node");
	_cleanup_free_ char *path =
		node ? path_join(node, "../../include/node/node_version.h") : NULL;
	_cleanup_(buffer_deinit) struct buffer header = {0};

	if (!path || file_read(AT_FDCWD, path, 1 << 20, &header) < 0)
		return UNKNOWN_VERSION;

	const char *line = strstr((const char *)header.data, mark);

	return line ? (int)strtol(line + strlen(mark), NULL, 10) : UNKNOWN_VERSION;
}

/* Whether the text has the flag, or its negation. Node takes '_' for '-'. */
static bool has_flag(const char *text, const char *flag)
{
	for (const char *at = strchr(text, '-'); at; at = strchr(at + 1, '-')) {
		const char *given = at + 1, *wanted = flag + strlen("--");

		if (text_starts_with(given, "no"))
			given += given[2] == '-' || given[2] == '_' ? 3 : 2;
		while (*wanted && (*given == *wanted || (*given == '_' && *wanted == '-'))) {
			given++;
			wanted++;
		}
		if (!*wanted && strchr(" =\"'", *given))
			return true;
	}
	return false;
}

static bool is_given(const char *flag)
{
	return has_flag(setup_get("NODE_OPTIONS"), flag);
}

static bool is_anywhere(const struct setup *setup, const char *flag)
{
	return is_given(flag) || has_flag(setup->command_line, flag);
}

static void add_flag(struct buffer *flags, const char *flag)
{
	if (is_given(flag))
		return;
	if (flags->size)
		flags->data[flags->size - 1] = ' ';
	buffer_string(flags, flag);
}

static bool is_one_of(const char *word, const char *const *list)
{
	while (*list && strcmp(word, *list) != 0)
		list++;
	return *list != NULL;
}

/*
 * Whether `is_usable` accepts each directory in which node seems likely to run: the present one,
 * and those to which the command line changes. What a script does cannot be seen.
 */
static bool are_directories_usable(const struct setup *setup, bool (*is_usable)(const char *path))
{
	static const char *const moves[] = {"cd", "-C", "--chdir", "--cwd", "--prefix", NULL};
	static const char *const changes_user[] = {"su",   "runuser", "setpriv",
						   "gosu", "su-exec", NULL};
	static const char separators[] = " \t\n;&|()='\"";
	_cleanup_free_ char *words = strdup(setup->command_line);
	const char *previous = "";
	struct stat status;
	char *rest;

	if (!words || !is_usable(".") || stat(".", &status) < 0)
		return false;
	for (char *word = strtok_r(words, separators, &rest); word;
	     previous = word, word = strtok_r(NULL, separators, &rest)) {
		if (is_one_of(previous, moves) && file_exists_in(word, ".") && !is_usable(word))
			return false;
		if (is_one_of(path_base_name(word), changes_user) && !(status.st_mode & S_IWOTH))
			return false;
	}
	return true;
}

static enum setting_state choose_flags(struct setup *setup, int version, struct buffer *flags)
{
	bool has_own_map =
		is_given("--perf-basic-prof") || is_given("--perf-basic-prof-only-functions");

	setup->user_asks_for_map = has_own_map;
	/* Without this flag, all interpreted functions are one frame. It slows the start. */
	if (setup->wants_stacks && version >= FIRST_WITH_ALL_FLAGS &&
	    !is_anywhere(setup, "--jitless"))
		add_flag(flags, "--interpreted-frames-native-stack");
	if (!are_directories_usable(setup, setup_can_create_in)) {
		if (setup->can_write_map && !has_own_map && version >= FIRST_WITH_ALL_FLAGS &&
		    version <= LAST_WITHOUT_LOG)
			add_flag(flags, "--perf-basic-prof-only-functions");
		return SETTING_NO_DIRECTORY;
	}
	if (setup->can_write_map && !has_own_map)
		add_flag(flags, "--perf-basic-prof");
	if (!are_directories_usable(setup, setup_can_dump_in))
		return SETTING_NO_DIRECTORY;
	add_flag(flags, "--perf-prof");
	return setup->can_write_map ? SETTING_MADE : SETTING_NO_MAP;
}

enum setting_state node_switch_on(struct setup *setup)
{
	_cleanup_(buffer_deinit) struct buffer flags = {0};
	int version = find_major_version(setup->program);

	/* Node refuses a snapshot that was built with other flags than it now has. */
	if (version < FIRST_WITH_PERF_FLAGS || is_anywhere(setup, "--snapshot-blob") ||
	    is_anywhere(setup, "--build-snapshot"))
		return SETTING_UNSUPPORTED;

	enum setting_state state = choose_flags(setup, version, &flags);

	if (flags.failed)
		setup->variables->failed = true;
	else if (flags.size)
		setup_append(setup, "NODE_OPTIONS", (const char *)flags.data);
	return state == SETTING_MADE && !flags.size ? SETTING_IS_USERS : state;
}
