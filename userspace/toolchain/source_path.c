#include "toolchain/source_path.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"

/* Bazel gives this to compilers as their directory, so that its builds are reproducible. */
#define OWN_DIRECTORY "/proc/self/cwd"

#define HEX16_PATTERN HEX4_PATTERN HEX4_PATTERN HEX4_PATTERN HEX4_PATTERN

/* Code that is not the user's own. clang leaves system headers out by itself. */
static const char *const FOREIGN[] = {
	"/usr/include/*",
	"/usr/lib/*",
	"/rustc/*",
	"*/.cargo/registry/*",
	"*/.cargo/git/*",
	"*/.rustup/toolchains/*",
	"*/rustdoctest*/doctest_*",
	/* The same with another CARGO_HOME or RUSTUP_HOME, and as Debian has them. */
	"*/registry/src/*-" HEX16_PATTERN "/*.rs",
	"*/git/checkouts/*-" HEX16_PATTERN "/*.rs",
	"*/lib/rustlib/src/*",
	"/usr/src/rustc-*",
};

bool source_path_is_foreign(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(FOREIGN); i++)
		if (fnmatch(FOREIGN[i], path, 0) == 0)
			return true;
	return false;
}

char *source_path_recorded(const struct source_name *name)
{
	if (*name->path == '/' || !name->directory || !*name->directory)
		return strdup(name->path);
	return text_format("%s/%s", name->directory, name->path);
}

bool source_path_is_fixed(const char *recorded)
{
	return *recorded == '/' && !text_starts_with(recorded, "/proc/");
}

char *source_path_canonical(const char *path)
{
	char head[PATH_MAX], real[PATH_MAX];
	size_t length = strlen(path);

	if (length >= sizeof(head))
		return path_join(NULL, path);
	memcpy(head, path, length + 1);
	while (length && !realpath(head, real)) {
		const char *slash = memrchr(head, '/', length);

		length = slash ? slash - head : 0;
		head[length] = '\0';
	}
	if (!length && (*path == '/' || !getcwd(real, sizeof(real))))
		return path_join(NULL, path);
	return path_join(real, path + length + strspn(path + length, "/"));
}

static bool is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Each try_ function returns 1 when it has set out->path, 0 when it has not, or -ENOMEM. */
static int try_path(const char *path, struct source_location *out)
{
	_cleanup_free_ char *canonical = source_path_canonical(path);

	if (!canonical)
		return -ENOMEM;
	if (!is_file(canonical))
		return 0;
	out->path = TAKE_PTR(canonical);
	return 1;
}

/* Tries `relative` from each folder that holds `start`, the nearest first. */
static int try_above(const char *start, const char *relative, struct source_location *out)
{
	if (!start || !source_path_is_fixed(start))
		return 0;

	_cleanup_free_ char *folder = source_path_canonical(start);

	if (!folder)
		return -ENOMEM;
	for (char *slash; (slash = strrchr(folder, '/')) && slash != folder;) {
		*slash = '\0';

		_cleanup_free_ char *path = text_format("%s/%s", folder, relative);

		if (!path)
			return -ENOMEM;
		if (is_file(path))
			return try_path(path, out);
	}
	return 0;
}

static int try_near_build(const struct source_name *name, const char *binary, const char *relative,
			  struct source_location *out)
{
	int r = try_above(name->beside, relative, out);

	if (r != 0)
		return r;
	return try_above(binary, relative, out);
}

/* The recorded name is relative as a whole, so the compiler's directory was mapped too. */
static int try_mapped_directory(const struct source_name *name, const char *binary,
				const char *recorded, struct source_location *out)
{
	const char *relative = recorded;

	if (text_starts_with(recorded, OWN_DIRECTORY "/"))
		relative += strlen(OWN_DIRECTORY "/");

	int r = try_near_build(name, binary, relative, out);

	/* The path may have been mapped by itself, and then does not start from the directory. */
	if (r == 0 && *name->path != '/')
		r = try_near_build(name, binary, name->path, out);
	if (r == 0)
		r = try_path(relative, out);
	return r;
}

/*
 * The way from the absolute `directory` to the absolute `path`, as in "../src/a.c". Sets *out to
 * NULL when they share only the root, as a system header and a project do. 0 or -ENOMEM.
 */
static int make_relative(const char *directory, const char *path, char **out)
{
	_cleanup_(buffer_deinit) struct buffer way = {0};
	_cleanup_free_ char *from = path_join(NULL, directory);
	_cleanup_free_ char *to = path_join(NULL, path);

	*out = NULL;
	if (!from || !to)
		return -ENOMEM;
	for (char *slash; (slash = strrchr(from, '/')); *slash = '\0') {
		size_t length = strlen(from);

		if (!strncmp(to, from, length) && to[length] == '/') {
			buffer_bytes(&way, to + length + 1, strlen(to + length + 1) + 1);
			if (way.failed)
				return -ENOMEM;
			*out = (char *)TAKE_PTR(way.data);
			return 0;
		}
		buffer_bytes(&way, "../", 3);
	}
	return 0;
}

static int try_moved_build(const struct source_name *name, const char *binary,
			   struct source_location *out)
{
	_cleanup_free_ char *relative = NULL;

	if (*name->path != '/')
		return try_near_build(name, binary, name->path, out);
	if (make_relative(name->directory, name->path, &relative) < 0)
		return -ENOMEM;
	return relative ? try_near_build(name, binary, relative, out) : 0;
}

/*
 * Whether the compiler's directory is gone, or was made after the binary. Writing a profile makes
 * the folders of its path again, so it is not enough that the directory exists.
 */
static bool has_build_moved(const char *directory, const char *binary)
{
	struct statx folder;
	struct stat file;

	if (statx(AT_FDCWD, directory, 0, STATX_BTIME, &folder) < 0)
		return true;
	if (!(folder.stx_mask & STATX_BTIME) || stat(binary, &file) < 0)
		return false;
	if (folder.stx_btime.tv_sec != file.st_mtim.tv_sec)
		return folder.stx_btime.tv_sec > file.st_mtim.tv_sec;
	return folder.stx_btime.tv_nsec >= file.st_mtim.tv_nsec;
}

static int try_steps(const struct source_name *name, const char *binary, const char *recorded,
		     struct source_location *out)
{
	if (!source_path_is_fixed(recorded))
		return try_mapped_directory(name, binary, recorded, out);

	int r = try_path(recorded, out);

	if (r != 0 || !name->directory || *name->directory != '/')
		return r;
	if (has_build_moved(name->directory, binary)) {
		out->is_guess = true;
		return try_moved_build(name, binary, out);
	}
	/* A bare name is most likely a generated file that has been deleted. */
	if (*name->path == '/' || !strchr(name->path, '/'))
		return 0;
	out->is_guess = !text_starts_with(name->path, "./");
	return try_above(name->directory, name->path, out);
}

int source_path_locate(const struct source_name *name, const char *binary,
		       struct source_location *out)
{
	_cleanup_free_ char *recorded = source_path_recorded(name);

	*out = (struct source_location){0};
	if (!recorded || try_steps(name, binary, recorded, out) < 0)
		return -ENOMEM;
	out->is_guess &= out->path != NULL;
	return 0;
}
