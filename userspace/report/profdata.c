#include "report/profdata.h"

#include <fcntl.h>

#include "base/outfile.h"
#include "base/temp_dir.h"
#include "base/text.h"
#include "toolchain/registry.h"
#include "toolchain/tally_files.h"

/* The files to merge. The list owns their paths, and a reference to each run.json entry. */
struct profile_list {
	struct profile_file *items;
	size_t count;
	size_t capacity;
};

static void profile_list_deinit(struct profile_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free((char *)list->items[i].path);
		json_object_put(list->items[i].entry);
	}
	free(list->items);
}

/* Takes over `path`, which is NULL after a failed allocation. */
static int add_file(struct profile_list *list, char *path, json_object *entry, struct error *error)
{
	if (!path || ARRAY_RESERVE(list->items, list->capacity, list->count + 1) < 0) {
		free(path);
		return error_no_memory(error);
	}
	list->items[list->count++] = (struct profile_file){path, json_object_get(entry)};
	return 0;
}

/* A module's counts are in the first of its files. */
static char *counts_path(const char *folder, json_object *entry)
{
	return text_format("%s/%s", folder,
			   json_object_get_string(json_get_item(entry, "files", 0)));
}

static int add_runs(struct profile_list *list, const struct report_module *module,
		    struct error *error)
{
	for (size_t i = 0; i < module->run_count; i++) {
		const struct stored_module *run = &module->runs[i];
		int r = add_file(list, counts_path(run->dir_path, run->entry), run->entry, error);

		if (r < 0)
			return r;
	}
	return 0;
}

static int write_label_counts(const struct report_module *module,
			      const struct destination *destination, struct error *error)
{
	const struct toolchain *toolchain = module->toolchain;
	struct tally *tally;
	/* A label can begin or end in the middle of a function, so its counts are mended. */
	int r = toolchain->tally_create(module->loaded, true, &tally, error);

	if (r < 0)
		return r;
	r = tally_add_label(tally, &module->counts, error);
	if (r == 0)
		r = toolchain->tally_write(tally, destination, error);
	tally_destroy(tally);
	return r;
}

/* Writes the labels' counts into a new folder, as a run would into its output directory. */
static int add_labels(struct profile_list *list, const struct report_module *module,
		      const struct temp_dir *temp, struct error *error)
{
	_cleanup_free_ char *folder = text_format("%s/XXXXXX", temp->path);
	_cleanup_json_ json_object *entry = json_object_new_object();
	_cleanup_(findings_deinit) struct findings findings = {0};

	if (!folder || !entry)
		return error_no_memory(error);

	_cleanup_close_ int fd = mkdtemp(folder) ? open(folder, O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd < 0)
		return error_system(error, -errno, "cannot create %s", folder);

	struct destination destination = {.dir_fd = fd, .entry = entry, .findings = &findings};
	int r = write_label_counts(module, &destination, error);

	if (r < 0)
		return r;
	return add_file(list, counts_path(folder, entry), module->runs->entry, error);
}

static int add_module(struct profile_list *list, const struct report_input *input,
		      struct report_module *module, const struct temp_dir *temp,
		      struct error *error)
{
	if (!input->by_label) {
		report_module_warn_if_rebuilt(module);
		return add_runs(list, module, error);
	}
	if (!module->counts.count || !module->run_count)
		return 0;

	int r = module_set_load_or_skip(input->modules, module, true, error);

	if (r == 0 && module->loaded)
		r = add_labels(list, module, temp, error);
	report_module_unload(module);
	return r;
}

static int list_files(struct profile_list *list, const struct report_input *input,
		      const struct toolchain *toolchain, const struct temp_dir *temp,
		      struct error *error)
{
	const struct stock_files *stock = input->stock_files;
	int r = 0;

	if (toolchain->reporting->tally_add_stock_file)
		for (size_t i = 0; r == 0 && i < stock->count; i++)
			r = add_file(list, strdup(stock->items[i].path), NULL, error);
	for (struct report_module *module = input->modules->all; r == 0 && module;
	     module = module->hh.next)
		if (module->toolchain == toolchain)
			r = add_module(list, input, module, temp, error);
	return r;
}

/*
 * Merges one toolchain's files into `profile`. Returns 1 on success, 0 when the toolchain has no
 * files, or a negative errno.
 */
static int merge(const struct report_input *input, const struct toolchain *toolchain,
		 struct buffer *profile, struct error *error)
{
	_cleanup_(temp_dir_deinit) struct temp_dir temp = {0};
	_cleanup_(profile_list_deinit) struct profile_list list = {0};
	int r = temp_dir_init(&temp, error);

	if (r < 0)
		return r;
	r = list_files(&list, input, toolchain, &temp, error);
	if (r < 0 || !list.count)
		return r;
	r = toolchain->reporting->merge_profiles(list.items, list.count, temp.path, profile, error);
	return r < 0 ? r : 1;
}

int profdata_write(const struct report_input *input, const char *path, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer profile = {0};

	for (size_t i = 0; toolchains[i]; i++) {
		if (!toolchains[i]->reporting->merge_profiles)
			continue;

		int r = merge(input, toolchains[i], &profile, error);

		if (r < 0)
			return r;
		if (r > 0)
			return outfile_store(path, profile.data, profile.size, error);
	}
	return error_set(
		error, -ENODATA,
		"%s has no LLVM profile for --profdata; GCC's -fprofile-use reads the .gcda "
		"files in the build tree",
		input->dirs->items->name);
}
