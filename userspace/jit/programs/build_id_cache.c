#include "jit/programs/build_id_cache.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* Under `sudo -E`, HOME is another user's, who could lead root's writes anywhere. */
static bool is_own(const char *path)
{
	struct stat link, target;

	return lstat(path, &link) == 0 && link.st_uid == geteuid() && stat(path, &target) == 0 &&
	       target.st_uid == geteuid() && S_ISDIR(target.st_mode);
}

char *build_id_cache_find(void)
{
	const char *home = getenv("HOME");
	_cleanup_free_ char *cache = home && *home == '/' ? text_format("%s/.debug", home) : NULL;

	return cache && is_own(home) && is_own(cache) ? TAKE_PTR(cache) : NULL;
}

char *build_id_cache_path(const char *cache, const struct perf_file_identity *build,
			  const char *part)
{
	char hex[PERF_BUILD_ID_TEXT_BYTES] = "";

	perf_identity_to_hex(build, hex);
	return text_format("%s/.build-id/%.2s/%s%s%s", cache, hex, hex + 2, *part ? "/" : "", part);
}

bool build_id_cache_open(struct program_file *program, const char *cache,
			 const struct perf_file_identity *build, const char *part)
{
	if (!cache || !perf_identity_has_build_id(build))
		return false;

	_cleanup_free_ char *path = build_id_cache_path(cache, build, part);

	return path && program_file_open_recorded(program, path,
						  &(struct recorded_program){.identity = *build});
}

bool build_id_cache_make_room(const char *cache, const struct perf_file_identity *build,
			      const char *path)
{
	_cleanup_free_ char *link = build_id_cache_path(cache, build, "");
	_cleanup_free_ char *plain_path = path_join("/", path); /* has no ".." */
	char hex[PERF_BUILD_ID_TEXT_BYTES];

	if (!link || !plain_path || !perf_identity_has_build_id(build))
		return false;
	if (access(link, F_OK) == 0)
		return true;
	perf_identity_to_hex(build, hex);

	_cleanup_free_ char *directory = text_format("%s%s/%s", cache, plain_path, hex);
	_cleanup_free_ char *target = text_format("../..%s/%s", plain_path, hex);
	_cleanup_free_ char *links = path_join(link, "..");

	return directory && target && links && file_make_directories(AT_FDCWD, directory) == 0 &&
	       file_make_directories(AT_FDCWD, links) == 0 &&
	       (symlink(target, link) == 0 || access(link, F_OK) == 0);
}

void build_id_cache_add(const char *cache, const struct program_file *program, const char *path,
			const char *part, enum copy_method method)
{
	_cleanup_(program_file_close) struct program_file cached = {0};
	_cleanup_free_ char *place = build_id_cache_path(cache, &program->identity, part);

	if (place && !build_id_cache_open(&cached, cache, &program->identity, part) &&
	    build_id_cache_make_room(cache, &program->identity, path))
		program_copy_to(program, place, method);
}
