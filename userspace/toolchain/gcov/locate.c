#include "toolchain/gcov/locate.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/reach.h"
#include "base/text.h"
#include "toolchain/gcov/notes_search.h"
#include "toolchain/gcov/sample.h"

/*
 * Moves the place to the folder of the file that libgcov opened, if that is not the expected file.
 * The process may have changed its variables since it started.
 */
static int follow_stock_path(struct gcov_place *place, const struct sample *sample,
			     const char *directory)
{
	_cleanup_free_ char *expected = NULL;
	struct error ignored;

	if (*sample->stock_path != '/' && *directory != '/')
		return 0;

	_cleanup_free_ char *actual = NULL;

	if (*sample->stock_path == '/')
		actual = strdup(sample->stock_path);
	else
		actual = text_format("%s/%s", directory, sample->stock_path);
	if (!actual)
		return -ENOMEM;

	int r = gcov_place_name(place, sample->part->path, &expected, &ignored);

	if (r == -ENOMEM)
		return r;
	if (r == 0 && !strcmp(expected, actual))
		return 0;
	return gcov_place_set_beside(place, actual);
}

/* Whether the place's path leads the agent to the very folder that libgcov wrote in. */
static bool is_same_folder(const struct gcov_place *place, const struct sample *sample)
{
	_cleanup_free_ char *path = NULL;
	struct error ignored;
	struct stat status;

	return gcov_place_resolve(place, sample->part->path, &path, &ignored) == 0 &&
	       stat(dirname(path), &status) == 0 && status.st_ino == sample->stock_directory_inode;
}

/* A program that was built in a container has its .gcno files under that container's paths. */
static void seek_notes(struct gcov_module *module, const struct mounts *mounts)
{
	for (size_t i = 0; i < module->object_count; i++) {
		struct gcov_object *object = &module->objects[i];
		_cleanup_free_ char *path = NULL;

		if (*object->path == '/' && !gcov_module_notes(module, i) &&
		    reach_path(mounts, object->path, &path) == 0 && text_ends_with(path, ".gcda"))
			gcov_notes_seek_beside(module, i, path);
	}
}

/*
 * The working directory as the process itself names it, from its own root. The sample has the path
 * from the top of the mount namespace.
 */
static const char *own_directory(const struct sample *sample)
{
	if (!sample->directory || !*sample->directory || !sample->mounts ||
	    !sample->mounts->root_path)
		return sample->directory;

	const char *rest = mounts_path_below(sample->directory, sample->mounts->root_path);

	if (!rest)
		return "";
	return *rest ? rest : "/";
}

int gcov_locate_sample(struct gcov_place *place, struct gcov_module *module,
		       const struct sample *sample)
{
	struct gcov_sample_note note = gcov_sample_read_note(sample);
	/* For %p, the pid in the process's own namespace is the better one. */
	int pid = note.header.pid ? (int)note.header.pid : sample->pid;
	const char *directory = own_directory(sample);
	int r = gcov_place_set(place, module, note.environment, sample->variables, directory, pid);

	if (sample->mounts && sample->mounts != place->mounts)
		seek_notes(module, sample->mounts);
	if (!sample->mounts && sample->started_in_other_mounts)
		gcov_place_set_mounts(place, &mounts_unknown);
	else
		gcov_place_set_mounts(place, sample->mounts);
	if (r < 0 || !sample->stock_path || !sample->part)
		return r;

	if (sample->has_changed_mounts || gcov_sample_is_doubled(sample))
		r = follow_stock_path(place, sample, directory);
	if (r < 0 || !sample->has_changed_mounts || is_same_folder(place, sample))
		return r;

	_cleanup_free_ char *path = NULL;
	struct error ignored;

	/* Where the agent cannot reach the usual file, libgcov's own file is the only one. */
	return gcov_place_resolve(place, sample->part->path, &path, &ignored) == 0;
}
