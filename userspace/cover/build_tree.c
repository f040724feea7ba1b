#include "cover/build_tree.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "wrapper/set.h"
#include "wrapper/tool.h"

#define MAX_FILE_BYTES (1 << 30)

/* Remembers the answer for a folder, since thousands of files may ask. */
struct known_folder {
	struct build_tree *tree;
	UT_hash_handle hh;
	char path[];
};

static const struct {
	const char *mark;
	/* The file that names the sources, and the characters before and behind that name. */
	const char *settings, *before, *behind;
} SYSTEMS[] = {
	[SYSTEM_AUTOCONF] = {"config.status", "config.status", "\nsrcdir='", "'"},
	[SYSTEM_CMAKE] = {"CMakeCache.txt", "CMakeCache.txt",
			  "CMAKE_HOME_DIRECTORY:INTERNAL=", "\n"},
	[SYSTEM_MESON] = {"meson-private", "meson-info/meson-info.json", "\"source\": \"", "\""},
	[SYSTEM_CARGO] = {".fingerprint", NULL, NULL, NULL},
};

void build_trees_deinit(struct build_trees *trees)
{
	struct build_tree *tree, *next;

	LL_FOREACH_SAFE(trees->list, tree, next)
		free(tree);
	HASH_DESTROY(trees->folders, free);
}

/* The tree whose root is `folder`, or NULL. */
static struct build_tree *recognize(struct build_trees *trees, const char *folder)
{
	for (size_t i = 0; i < ARRAY_SIZE(SYSTEMS); i++) {
		if (!file_exists_in(folder, SYSTEMS[i].mark))
			continue;

		struct build_tree *tree = malloc(sizeof(*tree));

		if (!tree)
			return NULL;
		*tree = (struct build_tree){.root = folder, .system = i};
		LL_PREPEND(trees->list, tree);
		return tree;
	}
	return NULL;
}

/* For the folder that is the first `length` bytes of `path`. */
static struct build_tree *find(struct build_trees *trees, const char *path, size_t length)
{
	struct known_folder *folder;

	HASH_FIND(hh, trees->folders, path, length, folder);
	if (folder || !length)
		return folder ? folder->tree : NULL;
	folder = calloc(1, sizeof(*folder) + length + 1);
	if (!folder)
		return NULL;
	memcpy(folder->path, path, length);
	HASH_ADD_KEYPTR(hh, trees->folders, folder->path, length, folder);
	if (HASH_ADD_FAILED(folder)) {
		free(folder);
		return NULL;
	}

	const char *slash = strrchr(folder->path, '/');

	folder->tree = recognize(trees, folder->path);
	if (!folder->tree && slash)
		folder->tree = find(trees, path, slash - folder->path);
	return folder->tree;
}

struct build_tree *build_trees_find(struct build_trees *trees, const char *path)
{
	const char *slash = strrchr(path, '/');
	bool is_folder = file_exists_in(path, ".");

	return find(trees, path, is_folder || !slash ? strlen(path) : (size_t)(slash - path));
}

/* What lies between `before` and any of the characters `behind` in the file at `path`. */
static char *read_between(const char *path, const char *before, const char *behind)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	if (!path || file_read(AT_FDCWD, path, MAX_FILE_BYTES, &text) < 0)
		return NULL;

	const char *start = strstr((char *)text.data, before);

	if (!start)
		return NULL;
	start += strlen(before);
	return strndup(start, strcspn(start, behind));
}

char *build_tree_find_sources(const struct build_tree *tree)
{
	if (!SYSTEMS[tree->system].settings)
		return NULL;

	_cleanup_free_ char *file =
		text_format("%s/%s", tree->root, SYSTEMS[tree->system].settings);
	_cleanup_free_ char *name =
		read_between(file, SYSTEMS[tree->system].before, SYSTEMS[tree->system].behind);

	if (!name)
		return NULL;

	_cleanup_free_ char *path = text_format("%s/%s", *name == '/' ? "" : tree->root, name);

	return path ? realpath(path, NULL) : NULL;
}

static bool is_plain_compiler(const char *word)
{
	return *word == '/' && tool_of(word) != TOOL_LAUNCHER && access(word, X_OK) == 0 &&
	       !wrapper_is_at(word);
}

static char *find_in_cmake(const char *root, const char *language)
{
	_cleanup_free_ char *pattern =
		text_format("%s/CMakeFiles/[0-9]*/CMake%sCompiler.cmake", root, language);
	_cleanup_free_ char *before = text_format("set(CMAKE_%s_COMPILER \"", language);
	_cleanup_(globfree) glob_t found = {0};

	if (!pattern || !before || glob(pattern, 0, NULL, &found) != 0)
		return NULL;

	_cleanup_free_ char *compiler =
		read_between(found.gl_pathv[found.gl_pathc - 1], before, "\"");

	return compiler && is_plain_compiler(compiler) ? TAKE_PTR(compiler) : NULL;
}

/* Meson keeps the words of CC as they were, so a bare name still goes through PATH. */
static char *find_in_meson(const char *root, const char *language)
{
	_cleanup_free_ char *path = text_format("%s/build.ninja", root);
	_cleanup_free_ char *before = text_format("rule %s_COMPILER\n command = ", language);
	_cleanup_free_ char *command = before ? read_between(path, before, "$\n") : NULL;
	char *rest = command;

	for (const char *word; (word = strsep(&rest, " "));)
		if (tool_of(word) == TOOL_CC && is_plain_compiler(word))
			return strdup(word);
	return NULL;
}

static char *find_in_autoconf(const char *root, const char *variable)
{
	_cleanup_free_ char *path = text_format("%s/config.status", root);
	_cleanup_free_ char *before = text_format("\nS[\"%s\"]=\"", variable);
	_cleanup_free_ char *compiler = before ? read_between(path, before, "\" ") : NULL;

	return compiler && is_plain_compiler(compiler) ? TAKE_PTR(compiler) : NULL;
}

char *build_tree_find_plain_compiler(const struct build_tree *tree)
{
	static const char *const in_cmake[] = {"C", "CXX"}, *const in_meson[] = {"c", "cpp"};
	static const char *const in_autoconf[] = {"CC", "CXX"};
	char *compiler = NULL;

	for (size_t i = 0; !compiler && i < ARRAY_SIZE(in_cmake); i++) {
		if (tree->system == SYSTEM_AUTOCONF)
			compiler = find_in_autoconf(tree->root, in_autoconf[i]);
		if (tree->system == SYSTEM_CMAKE)
			compiler = find_in_cmake(tree->root, in_cmake[i]);
		if (tree->system == SYSTEM_MESON)
			compiler = find_in_meson(tree->root, in_meson[i]);
	}
	return compiler;
}
