#include "merge/staging.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "output/directory.h"

int staging_init(struct staging *staging, const char *output, struct error *error)
{
	_cleanup_json_ json_object *earlier = NULL;

	*staging = (struct staging){.output = output, .is_new = access(output, F_OK) < 0};
	staging->output_fd = directory_open(output, &earlier, error);
	if (staging->output_fd < 0)
		return staging->output_fd;
	return temp_dir_init_in(&staging->dir, output, error);
}

void staging_deinit(struct staging *staging)
{
	if (!staging->output)
		return;
	temp_dir_remove(&staging->dir);
	if (staging->is_new)
		rmdir(staging->output);
	cleanup_close(&staging->output_fd);
	temp_dir_deinit(&staging->dir);
}

int staging_check_signals(struct error *error)
{
	sigset_t stops = temp_dir_stop_signals(), pending;

	sigpending(&pending);
	sigandset(&pending, &pending, &stops);
	return sigisemptyset(&pending) ? 0 : error_set(error, -EINTR, "interrupted");
}

static int is_moved_early(const struct dirent *entry)
{
	return *entry->d_name != '.' && strcmp(entry->d_name, RUN_FILE) != 0;
}

static int move(const struct staging *staging, const char *name, struct error *error)
{
	if (renameat(staging->dir.fd, name, staging->output_fd, name) < 0)
		return error_system(error, -errno, "cannot move %s", name);
	return 0;
}

/* The directory has no run.json meanwhile, so that nobody reads a mixture of old and new. */
static int replace_run(const struct staging *staging, struct error *error)
{
	struct dirent **entries = NULL;
	int count = scandirat(staging->dir.fd, ".", &entries, is_moved_early, NULL);
	int r = 0;

	if (count < 0 || (unlinkat(staging->output_fd, RUN_FILE, 0) < 0 && errno != ENOENT))
		r = error_system(error, -errno, "cannot replace " RUN_FILE);
	if (r == 0)
		r = directory_clear(staging->output_fd, false, error);
	for (int i = 0; i < count; free(entries[i++]))
		if (r == 0)
			r = move(staging, entries[i]->d_name, error);
	free(entries);
	return r < 0 ? r : move(staging, RUN_FILE, error);
}

int staging_commit(struct staging *staging, struct error *error)
{
	int r = replace_run(staging, error);

	if (r == 0)
		return 0;
	/* If the output was a shard too, these files are all that is left of it. */
	cleanup_close(&staging->dir.fd);
	return error_set(error, r, "%s: %s; the rest of the result is in %s", staging->output,
			 error->text, staging->dir.path);
}
