#include "merge/module_sum.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "toolchain/registry.h"
#include "toolchain/tally_files.h"

struct module_sum {
	const struct module_sources *sources;
	const struct indexed_module *indexed;
	const struct toolchain *toolchain;
	uint8_t id[MODULE_ID_BYTES];
	int dir_fd;
	json_object *entry; /* of the result; it starts as that of one shard */
	bool has_region_route, has_kernel_route;
	struct module *module;
	/*
	 * Whether the module's counters have the numbers that labels and adjustments know them by.
	 * The first release stored too little for that.
	 */
	bool is_numbered;
	struct tally *tally;
};

static void sum_deinit(struct module_sum *sum)
{
	tally_destroy_p(&sum->tally);
	if (sum->module)
		sum->toolchain->module_destroy(sum->module);
	json_object_put(sum->entry);
}

static uint64_t modified_ns(json_object *entry)
{
	return json_get_u64(json_get(entry, "content", json_type_object), "modified_ns");
}

/* A module can have run at several paths. The first in the alphabet stands, as in a report. */
static bool is_preferred(json_object *entry, json_object *other)
{
	int order = strcmp(json_get_text(entry, "path"), json_get_text(other, "path"));

	return order ? order < 0 : modified_ns(entry) > modified_ns(other);
}

/* The name becomes that of files, and its digits keep them apart from those of other modules. */
static bool has_sound_name(json_object *entry)
{
	const char *name = json_get_text(entry, "name");

	return name && fnmatch(MODULE_NAME_PATTERN, name, FNM_PATHNAME) == 0 &&
	       text_starts_with(json_get_text(entry, "id"), strrchr(name, '-') + 1);
}

/* A twin adds its counts. The module itself comes from the entries that have the result's id. */
static bool is_twin(const struct module_sum *sum, json_object *entry)
{
	return strcmp(json_get_text(entry, "id"), sum->indexed->id) != 0;
}

static int describe(void *context, const struct shard *shard, json_object *entry,
		    struct error *error)
{
	struct module_sum *sum = context;
	const char *name = json_get_text(entry, "toolchain");
	const struct toolchain *toolchain = toolchain_named(name);

	if (!toolchain)
		return error_set(error, -ENOTSUP,
				 "%s has a module of the unknown toolchain '%s'; upgrade profkeep",
				 shard->name, name);
	if (!has_sound_name(entry) || (sum->toolchain && sum->toolchain != toolchain))
		return error_set(error, -EBADMSG, "%s/run.json is damaged in the entry of %s",
				 shard->name, json_get_text(entry, "path"));
	sum->toolchain = toolchain;
	JSON_FOR_EACH(route, entry, "routes") {
		sum->has_region_route |= !strcmp(json_object_get_string(route), "region");
		sum->has_kernel_route |= !strcmp(json_object_get_string(route), "kernel");
	}
	if (!is_twin(sum, entry) && (!sum->entry || is_preferred(entry, sum->entry))) {
		json_object_put(sum->entry);
		sum->entry = json_object_get(entry);
	}
	return 0;
}

static int open_shard(const struct shard *shard, struct error *error)
{
	int fd = open(shard->name, O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? error_system(error, -errno, "cannot open %s", shard->name) : fd;
}

static int blame(const struct shard *shard, int code, struct error *error)
{
	if (code == -ENOMEM)
		return error_no_memory(error);
	return error_set(error, code, "cannot merge %s: %s", shard->name, error->text);
}

/* Returns 1 when it has loaded the module, and 0 when this shard has stored too little. */
static int try_to_load(void *context, const struct shard *shard, json_object *entry,
		       struct error *error)
{
	struct module_sum *sum = context;

	if (is_twin(sum, entry))
		return 0;

	_cleanup_close_ int fd = open_shard(shard, error);

	if (fd < 0)
		return fd;

	struct stored_module stored = {fd, shard->name, entry};
	int r = sum->toolchain->reporting->module_load(&stored, sum->is_numbered, &sum->module,
						       error);

	if (r == -ENODATA)
		return 0;
	return r < 0 ? blame(shard, r, error) : 1;
}

static int try_binary(void *context, const struct shard *shard, json_object *entry,
		      struct error *error)
{
	struct module_sum *sum = context;
	struct wanted_binary wanted = {json_get_text(entry, "path"), sum->toolchain, sum->id};
	_cleanup_free_ char *path = NULL;
	int r = binary_search_find(sum->sources->search, &wanted, &sum->module, &path, error);

	if (r != -ESTALE)
		return r < 0 ? r : 1;
	error_write(error, 0,
		    "%s, and the profkeep that wrote %s kept no line tables; say where a copy is "
		    "with --binaries",
		    error->text, shard->name);
	return 0;
}

static int walk(struct module_sum *sum, entry_visitor *visit, struct error *error)
{
	return module_index_walk(sum->sources->index, sum->indexed, visit, sum, error);
}

/* Returns 1, or 0 with the reason in `error` when it takes a binary that is gone. */
static int load(struct module_sum *sum, struct error *error)
{
	sum->is_numbered = true;

	int r = walk(sum, try_to_load, error);

	if (r != 0)
		return r;
	sum->is_numbered = false;
	r = walk(sum, try_to_load, error);
	if (r != 0)
		return r;
	sum->is_numbered = true;
	return walk(sum, try_binary, error);
}

/* For a module that cannot be loaded, and that only one shard has. Its entry stays as it is. */
static int copy_files(void *context, const struct shard *shard, json_object *entry,
		      struct error *error)
{
	const struct module_sum *sum = context;
	_cleanup_close_ int fd = open_shard(shard, error);

	if (fd < 0)
		return fd;
	JSON_FOR_EACH(file, entry, "files") {
		const char *name = json_object_get_string(file);
		int r = text_starts_with(name, json_get_text(entry, "name"))
				? file_copy(fd, name, sum->dir_fd, name)
				: -EBADMSG;

		if (r < 0)
			return error_system(error, r, "cannot copy %s/%s", shard->name, name);
	}
	return 0;
}

static int add_shard(void *context, const struct shard *shard, json_object *entry,
		     struct error *error)
{
	struct module_sum *sum = context;
	const struct toolchain_reporting *reporting = sum->toolchain->reporting;
	_cleanup_close_ int fd = open_shard(shard, error);

	if (fd < 0)
		return fd;

	struct stored_module stored = {fd, shard->name, entry};
	int r = tally_load(sum->tally, fd, entry, error);

	if (r == 0 && reporting->module_find_tables && !is_twin(sum, entry))
		r = reporting->module_find_tables(sum->module, &stored, 1,
						  &sum->sources->search->finder, error);
	return r < 0 ? blame(shard, r, error) : 0;
}

/* The toolchain writes its own members of the entry again. */
static bool reset_entry(const struct module_sum *sum)
{
	json_object *routes = json_set_array(sum->entry, "routes");

	json_object_object_del(sum->entry, TALLY_ENTRY_KEY);
	return routes && (!sum->has_region_route || json_append(routes, json_text("region"))) &&
	       (!sum->has_kernel_route || json_append(routes, json_text("kernel"))) &&
	       json_set_array(sum->entry, "files");
}

static int store(struct module_sum *sum, struct error *error)
{
	/* What writing finds wrong with the counts, the shards have found and listed already. */
	_cleanup_(findings_deinit) struct findings findings = {0};
	struct destination destination = {
		.dir_fd = sum->dir_fd, .entry = sum->entry, .findings = &findings};

	if (!reset_entry(sum))
		return error_no_memory(error);

	int r = tally_store(sum->tally, &destination, error);

	if (r < 0 || !sum->is_numbered)
		return r;
	return sum->toolchain->reporting->module_store(sum->module, &destination, error);
}

static int add_up(struct module_sum *sum, struct error *error)
{
	sum->module->toolchain = sum->toolchain;
	memcpy(sum->module->id, sum->id, MODULE_ID_BYTES);
	sum->module->path = json_get_text(sum->entry, "path");
	sum->module->name = json_get_text(sum->entry, "name");

	/* Mending is stored by the counters' numbers, so that it can be undone. */
	int r = sum->toolchain->tally_create(sum->module, sum->is_numbered, &sum->tally, error);

	if (r == 0)
		r = walk(sum, add_shard, error);
	return r < 0 ? r : store(sum, error);
}

int module_sum_write(const struct module_sources *sources, const struct indexed_module *indexed,
		     int dir_fd, json_object **entry, struct error *error)
{
	_cleanup_(sum_deinit) struct module_sum sum = {
		.sources = sources, .indexed = indexed, .dir_fd = dir_fd};
	int r = walk(&sum, describe, error);

	if (r < 0)
		return r;
	run_dir_module_id(sum.entry, sum.id);
	r = load(&sum, error);
	if (r > 0)
		r = add_up(&sum, error);
	else if (r == 0)
		r = indexed->entry_count == 1 ? walk(&sum, copy_files, error) : -ESTALE;
	if (r == 0)
		*entry = json_object_get(sum.entry);
	return r;
}
