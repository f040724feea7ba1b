#include "wrapper/set.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"

#define PROGRAM_LINK "../program"
#define BIN_PATTERN "*/profkeep*/wrappers/*-*-*/bin"
#define MAX_LINKS 8

/* Reads the settings from the name of a set's `bin` folder. False if it is no such folder. */
static bool parse_bin(const char *bin, struct wrapper_settings *settings)
{
	const char *dash = strrchr(bin, '-');

	if (fnmatch(BIN_PATTERN, bin, 0) != 0)
		return false;
	settings->rust_llvm = strtoul(dash + 1, NULL, 10);
	dash = memrchr(bin, '-', dash - bin);
	settings->flags = strtoul(dash + 1, NULL, 10);
	return true;
}

/* Another profkeep may be making the same set, with the same links. 0 or a negative errno. */
static int make_link(int set_fd, const char *folder, const char *name, const char *target)
{
	_cleanup_free_ char *path = text_format("%s/%s", folder, name);

	if (!path)
		return -ENOMEM;
	if (mkdirat(set_fd, folder, 0755) < 0 && errno != EEXIST)
		return -errno;
	return symlinkat(target, set_fd, path) < 0 && errno != EEXIST ? -errno : 0;
}

static int make_links(const char *set, const char *program, const struct wrapped_tool *tools,
		      size_t count)
{
	int r = file_make_directories(AT_FDCWD, set);
	_cleanup_close_ int set_fd = open(set, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (set_fd < 0)
		return r < 0 ? r : -errno;
	r = make_link(set_fd, ".", "program", program);
	for (size_t i = 0; r == 0 && i < count; i++) {
		if (tools[i].real)
			r = make_link(set_fd, "real", tools[i].name, tools[i].real);
		if (r == 0)
			r = make_link(set_fd, "bin", tools[i].name, PROGRAM_LINK);
	}
	return r;
}

static uint64_t digest_text(const char *text, uint64_t seed)
{
	return text ? XXH64(text, strlen(text), seed) : seed;
}

int wrapper_set_make(const struct wrapper_maker *maker, const struct wrapped_tool *tools,
		     size_t count, char **bin, struct error *error)
{
	_cleanup_free_ char *program = text_format("%s/" WRAPPER_PROGRAM, maker->runtime);
	uint64_t digest = digest_text(program, 0);

	/* A sum, so that the order in which a folder lists its files does not matter. */
	for (size_t i = 0; i < count; i++)
		digest += digest_text(tools[i].real, digest_text(tools[i].name, 0));

	_cleanup_free_ char *set =
		text_format("%s/wrappers/%016" PRIx64 "-%u-%u", maker->state, digest,
			    maker->settings.flags, maker->settings.rust_llvm);

	if (!program || !set)
		return error_no_memory(error);

	int r = make_links(set, program, tools, count);

	if (r < 0)
		return error_system(error, r, "cannot make the wrappers in %s", set);
	*bin = text_format("%s/bin", set);
	return *bin ? 0 : error_no_memory(error);
}

int wrapper_make(const struct wrapper_maker *maker, const char *name, const char *real, char **path,
		 struct error *error)
{
	struct wrapped_tool tool = {(char *)name, (char *)real};
	_cleanup_free_ char *bin = NULL;
	int r = wrapper_set_make(maker, &tool, 1, &bin, error);

	if (r < 0)
		return r;
	*path = text_format("%s/%s", bin, name);
	return *path ? 0 : error_no_memory(error);
}

/* Follows links from `path` up to the one in a set's `bin`. Returns that, to free(); or NULL. */
static char *follow_to_set(const char *path)
{
	_cleanup_free_ char *link = strdup(path);

	for (int i = 0; link && i < MAX_LINKS; i++) {
		_cleanup_free_ char *target = file_read_link(link);

		if (!target)
			return NULL;
		if (!strcmp(target, PROGRAM_LINK))
			return TAKE_PTR(link);

		_cleanup_free_ char *earlier = link;

		link = *target == '/' ? TAKE_PTR(target)
				      : text_format("%s/%s", dirname(earlier), target);
	}
	return NULL;
}

int wrapper_init(struct wrapper *wrapper, const char *path)
{
	_cleanup_free_ char *link = follow_to_set(path);

	*wrapper = (struct wrapper){0};
	if (!link)
		return -ENOENT;

	_cleanup_free_ char *name = strdup(path_base_name(link));
	_cleanup_free_ char *bin = realpath(dirname(link), NULL);

	if (!bin || !parse_bin(bin, &wrapper->settings))
		return -ENOENT;

	_cleanup_free_ char *real = name ? text_format("%s/../real/%s", bin, name) : NULL;

	wrapper->state = path_join(bin, "../../..");
	if (!real || !wrapper->state)
		return -ENOMEM;
	wrapper->real = file_read_link(real);
	wrapper->name = TAKE_PTR(name);
	return 0;
}

void wrapper_deinit(struct wrapper *wrapper)
{
	free(wrapper->name);
	free(wrapper->real);
	free(wrapper->state);
}

bool wrapper_is_at(const char *path)
{
	_cleanup_(wrapper_deinit) struct wrapper wrapper = {0};

	return wrapper_init(&wrapper, path) == 0;
}

char *wrapper_find_real(const char *word)
{
	_cleanup_free_ char *found = subprocess_find_program(word);
	_cleanup_(wrapper_deinit) struct wrapper wrapper = {0};

	if (!found)
		return NULL;
	if (wrapper_init(&wrapper, found) == 0)
		return TAKE_PTR(wrapper.real);
	if (*found == '/')
		return TAKE_PTR(found);

	/* Not realpath(): clang and ccache go by the name of the link. */
	_cleanup_free_ char *here = getcwd(NULL, 0);

	return here ? text_format("%s/%s", here, found) : NULL;
}

char *wrapper_remove_from_path(const char *path, struct wrapper_settings *settings)
{
	_cleanup_free_ char *copy = strdup(path);
	_cleanup_free_ char *kept = calloc(1, strlen(path) + 2);
	char *rest = copy, *end = kept;

	if (!copy || !kept)
		return NULL;
	for (char *folder; (folder = strsep(&rest, ":"));) {
		struct wrapper_settings found;

		if (!parse_bin(folder, &found))
			end = stpcpy(stpcpy(end, folder), ":");
		else if (settings)
			*TAKE_PTR(settings) = found;
	}
	if (end > kept)
		end[-1] = 0;
	return TAKE_PTR(kept);
}
