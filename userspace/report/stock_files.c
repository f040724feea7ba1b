#include "report/stock_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"

static int add_file(struct stock_files *files, const struct run_dir *dir, const char *name)
{
	struct stat status;

	/* A program that was killed leaves its file empty. */
	if (fstatat(dir->fd, name, &status, 0) == 0 && !status.st_size)
		return 0;
	if (ARRAY_RESERVE(files->items, files->capacity, files->count + 1) < 0)
		return -ENOMEM;

	char *path = text_format("%s/%s", dir->path, name);

	if (!path)
		return -ENOMEM;
	files->items[files->count++] = (struct stock_file){.path = path};
	return 0;
}

int stock_files_init(struct stock_files *files, const struct run_dirs *dirs, struct error *error)
{
	*files = (struct stock_files){0};
	for (const struct run_dir *dir = dirs->items; dir < dirs->items + dirs->count; dir++) {
		JSON_FOR_EACH(name, dir->json, "stock_files") {
			if (add_file(files, dir, json_object_get_string(name)) < 0)
				return error_no_memory(error);
		}
	}
	return 0;
}

void stock_files_deinit(struct stock_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		free(files->items[i].path);
	free(files->items);
}

int stock_files_add_to(struct stock_files *files, struct tally *tally, struct error *error)
{
	const struct toolchain_reporting *reporting = tally->module->toolchain->reporting;
	int added = 0;

	for (size_t i = 0; reporting->tally_add_stock_file && i < files->count; i++) {
		struct stock_file *file = &files->items[i];

		/* Two builds of the same sources both fit a file that has no build id. */
		if (file->is_claimed)
			continue;

		_cleanup_close_ int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd < 0)
			return error_system(error, -errno, "cannot read %s", file->path);

		int r = reporting->tally_add_stock_file(tally, fd, file->path, error);

		if (r < 0)
			return r;
		file->is_claimed = r;
		added += r;
	}
	return added;
}

size_t stock_files_count_unclaimed(const struct stock_files *files)
{
	size_t count = 0;

	for (size_t i = 0; i < files->count; i++)
		count += !files->items[i].is_claimed;
	return count;
}

void stock_files_add_programs(const struct run_dirs *dirs, struct module_set *modules)
{
	struct error ignored; /* a file that no program claims is reported later */

	for (size_t i = 0; i < dirs->count; i++) {
		JSON_FOR_EACH(loss, dirs->items[i].json, "losses") {
			const char *cause = json_get_text(loss, "cause");
			const char *path = json_get_text(loss, "module");

			if (cause && path && !strcmp(cause, "unlinked"))
				module_set_add_binary(modules, path, false, &ignored);
		}
	}
}
