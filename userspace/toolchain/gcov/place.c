#include "toolchain/gcov/place.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/reach.h"
#include "base/text.h"

#define ALL_LEVELS "4096"

enum {
	PREFIX,
	STRIP,
	DIRECTORY,
	VARIABLE_COUNT
};

const char *const gcov_place_variables[] = {
	[PREFIX] = "GCOV_PREFIX", [STRIP] = "GCOV_PREFIX_STRIP", [DIRECTORY] = "PWD", NULL};

static const char *look_up(struct cursor settings, const char *name, size_t length)
{
	while (cursor_left(&settings)) {
		const char *setting = cursor_string(&settings);

		if (!strncmp(setting, name, length) && setting[length] == '=')
			return setting + length + 1;
	}
	return NULL;
}

static const char *setting(const struct gcov_place *place, const char *name, size_t length)
{
	return look_up(cursor_make("", place->settings.data, place->settings.size), name, length);
}

static const char *variable(const struct gcov_place *place, int which)
{
	return setting(place, gcov_place_variables[which], strlen(gcov_place_variables[which]));
}

static void add_setting(struct gcov_place *place, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	buffer_bytes(&place->settings, name, strlen(name));
	buffer_bytes(&place->settings, "=", 1);
	buffer_bytes(&place->settings, value, strlen(value) + 1);
}

static long strip_levels(const char *text)
{
	return text ? strtol(text, NULL, 10) : 0;
}

int gcov_place_set(struct gcov_place *place, const struct gcov_module *module,
		   struct cursor environment, const char *const *variables, const char *directory,
		   int pid)
{
	const char *values[VARIABLE_COUNT] = {0};

	for (size_t i = 0; i < VARIABLE_COUNT; i++) {
		const char *name = gcov_place_variables[i];

		if (cursor_left(&environment))
			values[i] = look_up(environment, name, strlen(name));
		else if (variables)
			values[i] = variables[i];
	}
	if (directory)
		values[DIRECTORY] = directory;

	const char *prefix = values[PREFIX] ? values[PREFIX] : "";
	bool is_clangs = module->format.is_clangs;
	/* Only libgcov takes "/" for no prefix, and no prefix with a strip for ".". */
	bool has_prefix = *prefix && (is_clangs || strcmp(prefix, "/") != 0);
	bool strips = strip_levels(values[STRIP]) > 0 && (has_prefix || !is_clangs);
	bool is_relative = has_prefix ? *prefix != '/' : strips || module->has_relative_path;

	/* This runs for each object of each dump, so the buffer keeps its memory. */
	place->settings.size = 0;
	place->settings.failed = false;
	if (has_prefix || strips)
		add_setting(place, gcov_place_variables[PREFIX], has_prefix ? prefix : ".");
	add_setting(place, gcov_place_variables[STRIP], strips ? values[STRIP] : "");
	add_setting(place, gcov_place_variables[DIRECTORY], is_relative ? values[DIRECTORY] : "");
	place->has_no_patterns = is_clangs;
	if (!is_clangs && (module->has_pattern || strchr(prefix, '%'))) {
		bool needs_pid = strstr(prefix, "%p");
		char number[16];

		for (size_t i = 0; module->has_pattern && !needs_pid && i < module->object_count;
		     i++)
			needs_pid = strstr(module->objects[i].path, "%p");
		snprintf(number, sizeof(number), "%d", pid);
		add_setting(place, "%p", needs_pid && pid ? number : "");
		while (cursor_left(&environment)) {
			const char *other = cursor_string(&environment);

			if (text_starts_with(other, "%q"))
				buffer_bytes(&place->settings, other, strlen(other) + 1);
		}
	}
	return place->settings.failed ? -ENOMEM : 0;
}

int gcov_place_set_beside(struct gcov_place *place, const char *path)
{
	_cleanup_free_ char *folder = text_format("%.*s/.", (int)(strrchr(path, '/') - path), path);

	if (!folder)
		return -ENOMEM;
	buffer_deinit(&place->settings);
	add_setting(place, gcov_place_variables[PREFIX], folder);
	add_setting(place, gcov_place_variables[STRIP], ALL_LEVELS);
	return place->settings.failed ? -ENOMEM : 0;
}

void gcov_place_set_mounts(struct gcov_place *place, struct mounts *mounts)
{
	mounts_release(TAKE(place->mounts, mounts_hold(mounts)));
}

int gcov_place_copy(struct gcov_place *copy, const struct gcov_place *place)
{
	gcov_place_set_mounts(copy, place->mounts);
	copy->has_no_patterns = place->has_no_patterns;
	if (place->settings.size)
		buffer_bytes(&copy->settings, place->settings.data, place->settings.size);
	return copy->settings.failed ? -ENOMEM : 0;
}

void gcov_place_deinit(struct gcov_place *place)
{
	buffer_deinit(&place->settings);
	gcov_place_set_mounts(place, NULL);
}

bool gcov_place_equals(const struct gcov_place *a, const struct gcov_place *b)
{
	return a->mounts == b->mounts && a->settings.size == b->settings.size &&
	       (!a->settings.size || !memcmp(a->settings.data, b->settings.data, a->settings.size));
}

/* Drops leading directories, but never the file's own name. */
static const char *strip(const char *path, long levels)
{
	for (const char *slash; levels > 0 && (slash = strchr(path + 1, '/')); levels--)
		path = slash;
	return path;
}

/* Replaces %p and %q{NAME}. Like libgcov, it gives up at any other use of the percent sign. */
static int expand(const struct gcov_place *place, const char *path, struct buffer *out,
		  struct error *error)
{
	const char *rest = path;

	for (const char *mark; !place->has_no_patterns && (mark = strchr(rest, '%'));) {
		const char *last = NULL;

		if (mark[1] == 'p')
			last = mark + 1;
		else if (text_starts_with(mark, "%q{"))
			last = strchr(mark, '}');
		if (!last)
			break;

		const char *value = setting(place, mark, last + 1 - mark);

		if (!value)
			return error_set(error, -ENOENT, "the process's %.*s in %s is not known",
					 (int)(last + 1 - mark), mark, path);
		buffer_bytes(out, rest, mark - rest);
		buffer_bytes(out, value, strlen(value));
		if (out->size > PATH_MAX)
			return error_system(error, -ENAMETOOLONG, "cannot write %s", path);
		rest = last + 1;
	}
	buffer_bytes(out, rest, strlen(rest) + 1);
	return out->failed ? error_no_memory(error) : 0;
}

int gcov_place_name(const struct gcov_place *place, const char *compiled_path, char **out,
		    struct error *error)
{
	const char *prefix = variable(place, PREFIX) ? variable(place, PREFIX) : "";
	const char *directory = variable(place, DIRECTORY);
	const char *name = strip(compiled_path, strip_levels(variable(place, STRIP)));
	_cleanup_free_ char *joined =
		text_format("%.*s%s%s", (int)strlen(prefix) - text_ends_with(prefix, "/"), prefix,
			    *prefix && *name != '/' ? "/" : "", name);
	_cleanup_(buffer_deinit) struct buffer expanded = {0};
	int r = joined ? expand(place, joined, &expanded, error) : error_no_memory(error);
	const char *path = (const char *)expanded.data;

	if (r < 0 || !path)
		return r;
	if (*path != '/' && (!directory || *directory != '/'))
		return error_set(error, -ENOENT,
				 "the process's working directory, where %s belongs, is not known",
				 path);
	if (!text_ends_with(path, ".gcda"))
		return error_set(error, -EINVAL, "%s is not the name of a .gcda file", path);

	_cleanup_free_ char *absolute =
		*path == '/' ? strdup(path) : text_format("%s/%s", directory, path);

	if (!absolute)
		return error_no_memory(error);
	*out = TAKE_PTR(absolute);
	return 0;
}

int gcov_place_resolve(const struct gcov_place *place, const char *compiled_path, char **out,
		       struct error *error)
{
	if (!place->mounts)
		return gcov_place_name(place, compiled_path, out, error);
	if (place->mounts == &mounts_unknown)
		return error_set(error, -ENOENT,
				 "the process had mounts of its own, which could not be read in "
				 "time, so where its %s lies is not known",
				 compiled_path);

	_cleanup_free_ char *name = NULL;
	int r = gcov_place_name(place, compiled_path, &name, error);

	if (r < 0)
		return r;
	r = reach_path(place->mounts, name, out);
	if (r == -ENOENT)
		return error_set(error, r,
				 "the process had a root or mounts of its own, and its %s cannot "
				 "be reached from outside them",
				 name);
	return r < 0 ? error_system(error, r, "cannot write %s", name) : 0;
}
