#include "merge/merge.h"

#include "base/file.h"
#include "base/progress.h"
#include "collect/named.h"
#include "merge/module_sum.h"
#include "merge/object_sum.h"
#include "merge/run_sum.h"
#include "merge/staging.h"
#include "output/directory.h"
#include "output/source_list.h"

#define MAX_SHARDS_WARNED_OF 5

struct merger {
	const struct merge_options *options;
	struct shards shards;
	struct staging staging;
	int dir_fd; /* where the result's files go */
	struct logs logs;
	struct module_index index;
	struct run_sum run;
	struct named_counters named;
	struct source_list sources;
	struct object_sum objects;
};

static void merge_deinit(struct merger *merge)
{
	object_sum_deinit(&merge->objects);
	source_list_deinit(&merge->sources);
	named_deinit(&merge->named);
	run_sum_deinit(&merge->run);
	module_index_deinit(&merge->index);
	logs_deinit(&merge->logs);
	staging_deinit(&merge->staging);
	shards_deinit(&merge->shards);
}

/* Adds the named counters, the code that never ran, and the sources. */
static int add_tables(struct merger *merge, const struct run_dir *dir, struct error *error)
{
	int r = named_load(&merge->named, dir->fd, error);

	if (r < 0)
		return error_set(error, r, "cannot merge %s: %s", dir->name, error->text);
	r = object_sum_add(&merge->objects, dir, merge->dir_fd, error);
	if (r < 0)
		return r;
	return source_list_load(&merge->sources, dir->fd, dir->name, error);
}

static int write_tables(struct merger *merge, struct error *error)
{
	named_sort(&merge->named);

	int r = named_write(&merge->named, merge->dir_fd, error);

	if (r < 0)
		return r;
	r = object_sum_write(&merge->objects, merge->dir_fd, error);
	if (r < 0)
		return r;
	source_list_warn(&merge->sources);
	return source_list_write(&merge->sources, merge->dir_fd, error);
}

static int add_shard(struct merger *merge, const struct shard *shard, struct error *error)
{
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	int r = shard_open(shard, &dirs, error);

	if (r < 0)
		return r;
	if (merge->run.incomplete < MAX_SHARDS_WARNED_OF && !run_dirs_warn(&dirs) &&
	    merge->options->strict)
		return error_set(error, -EINVAL, "--strict allows no incomplete shard");
	if (!run_sum_add(&merge->run, dirs.items))
		return error_no_memory(error);
	r = module_index_add(&merge->index, shard, dirs.items, error);
	if (r < 0)
		return r;
	r = logs_add(&merge->logs, shard, dirs.items, error);
	if (r < 0)
		return r;
	return add_tables(merge, dirs.items, error);
}

static int add_shards(struct merger *merge, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();

	for (size_t i = 0; i < merge->shards.count; i++) {
		int r = staging_check_signals(error);

		progress_show_share(&progress, "reading shards", i, merge->shards.count);
		if (r == 0)
			r = add_shard(merge, &merge->shards.items[i], error);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Writes each module's files, and prints its entry as an item of an array. */
static int write_modules(struct merger *merge, FILE *out, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	_cleanup_(binary_search_deinit) struct binary_search search;
	struct module_sources sources = {&merge->index, &search};
	struct path_rules no_rules = {0};
	size_t done = 0;

	binary_search_init(&search, &no_rules, &merge->options->binary_folders);
	module_index_sort(&merge->index);
	for (const struct indexed_module *module = merge->index.modules; module;
	     module = module->hh.next) {
		_cleanup_json_ json_object *entry = NULL;
		int r = staging_check_signals(error);

		progress_show_share(&progress, "adding modules", done++, HASH_COUNT(module));
		if (r == 0)
			r = module_sum_write(&sources, module, merge->dir_fd, &entry, error);
		if (r < 0)
			return r;

		const char *text = json_to_text(entry, false);

		if (!text)
			return error_no_memory(error);
		fprintf(out, "    %s%s\n", text, module->hh.next ? "," : "");
	}
	return 0;
}

/* The two arrays that grow with the shards are printed item by item, and are never in memory. */
static int print_run(struct merger *merge, FILE *out, struct error *error)
{
	json_object *members = run_sum_finish(&merge->run, &merge->shards, &merge->logs);
	const char *text = members ? json_to_text(members, true) : NULL;

	if (!text)
		return error_no_memory(error);
	fwrite(text, 1, strlen(text) - strlen("\n}"), out);
	fputs(",\n  \"" RUN_ORIGINS_KEY "\": [\n", out);
	shards_print_origins(&merge->shards, out);
	fputs("  ],\n  \"modules\": [\n", out);

	int r = write_modules(merge, out, error);

	fputs("  ]\n}\n", out);
	if (r == 0 && ftell(out) > RUN_MAX_BYTES)
		return error_set(error, -EFBIG,
				 "the result has too many different builds for one " RUN_FILE
				 "; build once, and let the shards run the same programs");
	return r;
}

static int write_run(struct merger *merge, struct error *error)
{
	FILE *out = file_open_stream(merge->dir_fd, RUN_FILE, true);

	if (!out)
		return error_system(error, -errno, "cannot write " RUN_FILE);

	int r = print_run(merge, out, error), closed = file_close_stream(out);

	return r == 0 && closed < 0 ? error_system(error, closed, "cannot write " RUN_FILE) : r;
}

static int start(struct merger *merge, struct error *error)
{
	int r = shards_init(&merge->shards, &merge->options->shards, error);

	if (r < 0)
		return r;
	r = staging_init(&merge->staging, merge->options->output, error);
	if (r < 0)
		return r;
	merge->dir_fd = merge->staging.dir.fd;
	r = module_index_init(&merge->index, merge->dir_fd, error);
	if (r < 0)
		return r;
	return logs_init(&merge->logs, merge->dir_fd, &merge->index, error);
}

int merge_shards(const struct merge_options *options, struct merge_result *result,
		 struct error *error)
{
	_cleanup_(merge_deinit) struct merger merge = {.options = options, .index.fd = -1};
	int r = start(&merge, error);

	if (r == 0)
		r = add_shards(&merge, error);
	if (r == 0)
		r = logs_finish(&merge.logs, error);
	if (r == 0)
		r = write_tables(&merge, error);
	if (r == 0)
		r = write_run(&merge, error);
	if (r < 0)
		return r;
	*result = (struct merge_result){merge.shards.count, merge.run.incomplete,
					HASH_COUNT(merge.index.modules)};
	return staging_commit(&merge.staging, error);
}
