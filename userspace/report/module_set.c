#include "report/module_set.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/build_check.h"
#include "base/clock.h"
#include "base/log.h"
#include "objects/reader.h"
#include "toolchain/registry.h"
#include "toolchain/source_path.h"
#include "toolchain/tally_files.h"

void module_set_init(struct module_set *set, const struct path_rules *rules,
		     const struct word_list *folders, bool ignore_missing)
{
	*set = (struct module_set){.ignore_missing = ignore_missing};
	binary_search_init(&set->search, rules, folders);
}

static void report_module_destroy(struct report_module *module)
{
	report_module_unload(module);
	free(module->runs);
	free(module->counts.items);
	free(module->binary_path);
	free(module);
}

void module_set_deinit(struct module_set *set)
{
	HASH_DESTROY(set->all, report_module_destroy);
	binary_search_deinit(&set->search);
	found_files_deinit(&set->objects);
}

struct report_module *module_set_find(const struct module_set *set, const uint8_t *id)
{
	struct report_module *module;

	HASH_FIND(hh, set->all, id, MODULE_ID_BYTES, module);
	return module;
}

/* NULL when out of memory. */
static struct report_module *find_or_add(struct module_set *set, const uint8_t *id,
					 const struct toolchain *toolchain)
{
	struct report_module *module = module_set_find(set, id);

	if (module)
		return module;
	module = calloc(1, sizeof(*module));
	if (!module)
		return NULL;
	memcpy(module->id, id, MODULE_ID_BYTES);
	module->toolchain = toolchain;
	HASH_ADD(hh, set->all, id, MODULE_ID_BYTES, module);
	if (HASH_ADD_FAILED(module))
		free(TAKE_PTR(module));
	return module;
}

/* run_dirs_init() has checked that the entry has a toolchain, and an id of the right form. */
static int add_entry(struct module_set *set, const struct run_dir *dir, json_object *entry,
		     struct error *error)
{
	const char *name = json_get_text(entry, "toolchain");
	const struct toolchain *toolchain = toolchain_named(name);
	uint8_t id[MODULE_ID_BYTES];

	if (!toolchain)
		return error_set(error, -ENOTSUP,
				 "%s has a module of the unknown toolchain '%s'; upgrade profkeep",
				 dir->name, name);
	run_dir_module_id(entry, id);

	struct report_module *module = find_or_add(set, id, toolchain);

	if (!module || ARRAY_RESERVE(module->runs, module->run_capacity, module->run_count + 1) < 0)
		return error_no_memory(error);

	struct stored_module run = {dir->fd, dir->path, entry};

	/* The first run gives the module its path, which must not depend on their order. */
	if (module->run_count &&
	    strcmp(json_get_text(entry, "path"), report_module_path(module)) < 0)
		run = TAKE(module->runs[0], run);
	module->runs[module->run_count++] = run;
	return 0;
}

int module_set_add_runs(struct module_set *set, const struct run_dirs *dirs, struct error *error)
{
	for (const struct run_dir *dir = dirs->items; dir < dirs->items + dirs->count; dir++) {
		JSON_FOR_EACH(entry, dir->json, "modules") {
			/* A module whose files could not be written is among the run's losses. */
			if (!json_get_length(entry, "files"))
				continue;

			int r = add_entry(set, dir, entry, error);

			if (r < 0)
				return r;
		}
	}
	return 0;
}

int module_set_add_binary(struct module_set *set, const char *path, bool is_required,
			  struct error *error)
{
	bool is_instrumented = false;

	for (size_t i = 0; toolchains[i]; i++) {
		struct module *read;
		int r = binary_read(path, toolchains[i], &read, error);

		if (r < 0)
			return r;
		if (!read)
			continue;

		struct report_module *module = find_or_add(set, read->id, toolchains[i]);

		toolchains[i]->module_destroy(read);
		if (module && !module->binary_path)
			module->binary_path = source_path_canonical(path);
		if (!module || !module->binary_path)
			return error_no_memory(error);
		module->is_required |= is_required;
		is_instrumented = true;
	}
	return is_instrumented ? 0 : error_set(error, -EINVAL, "%s is not instrumented", path);
}

int module_set_add_object(struct module_set *set, const char *path, struct error *error)
{
	size_t count = set->objects.count;

	if (object_reader_is_linked(path))
		return module_set_add_binary(set, path, true, error);

	int r = found_files_add(&set->objects, path, error);

	if (r == 0 && set->objects.count == count)
		return error_set(error, -ENOENT, "the folder %s has no object, archive or program",
				 path);
	/* A module whose line tables the run did not find must get them, or it would seem never
	 * run. */
	for (size_t i = count; r == 0 && i < set->objects.count; i++)
		if (binary_search_add(&set->search, set->objects.items[i].path) < 0)
			return error_no_memory(error);
	return r;
}

const char *report_module_path(const struct report_module *module)
{
	if (module->run_count)
		return json_get_text(module->runs->entry, "path");
	return module->binary_path;
}

/* Loads the module from the first run that stored enough for that. -ENODATA when no run did. */
static int load_from_runs(struct report_module *module, bool for_labels, struct error *error)
{
	const struct toolchain_reporting *reporting = module->toolchain->reporting;

	for (size_t i = 0; i < module->run_count; i++) {
		const struct stored_module *run = &module->runs[i];
		int r = reporting->module_load(run, for_labels, &module->loaded, error);

		if (r == -ENODATA)
			continue;
		if (r == -EBADMSG)
			return error_set(error, r, "%s is half-written or damaged: %s",
					 run->dir_path, error->text);
		if (r < 0)
			return r;
		module->loaded->toolchain = module->toolchain;
		memcpy(module->loaded->id, module->id, MODULE_ID_BYTES);
		module->loaded->path = json_get_text(run->entry, "path");
		return 0;
	}
	return -ENODATA;
}

static int load_binary_at(struct module_set *set, struct report_module *module, const char *path,
			  struct error *error)
{
	struct wanted_binary wanted = {path, module->toolchain, module->id};
	char *found_path;
	int r = binary_search_find(&set->search, &wanted, &module->loaded, &found_path, error);

	if (r < 0)
		return r;
	free(module->binary_path);
	module->binary_path = found_path;
	module->loaded->path = found_path;
	return 0;
}

static int load_from_binary(struct module_set *set, struct report_module *module,
			    struct error *error)
{
	int r = -ESTALE;

	if (module->binary_path)
		r = load_binary_at(set, module, module->binary_path, error);
	for (size_t i = 0; r == -ESTALE && i < module->run_count; i++)
		r = load_binary_at(set, module, json_get_text(module->runs[i].entry, "path"),
				   error);
	return r;
}

int module_set_load(struct module_set *set, struct report_module *module, bool for_labels,
		    struct error *error)
{
	const struct toolchain_reporting *reporting = module->toolchain->reporting;

	if (module->loaded)
		return 0;

	int r = load_from_runs(module, for_labels, error);

	if (r == -ENODATA)
		r = load_from_binary(set, module, error);
	if (r < 0)
		return r;
	module->loaded->name = "module";
	if (!reporting->module_find_tables)
		return 0;
	r = reporting->module_find_tables(module->loaded, module->runs, module->run_count,
					  &set->search.finder, error);
	if (r == -EBADMSG)
		return error_set(error, r, "the files of %s are half-written or damaged: %s",
				 report_module_path(module), error->text);
	return r;
}

/*
 * Build checks and Rust doctests are deleted once they have run, so the user has no copy to give.
 */
static bool is_short_lived(const struct report_module *module)
{
	return build_check_has_name(report_module_path(module)) ||
	       fnmatch("*/rustdoctest*/*", report_module_path(module), 0) == 0;
}

int module_set_load_or_skip(struct module_set *set, struct report_module *module, bool for_labels,
			    struct error *error)
{
	int r = module_set_load(set, module, for_labels, error);

	if (r != -ESTALE)
		return r;
	if (set->ignore_missing || is_short_lived(module)) {
		log_message("%s; leaving it out", error->text);
		return 0;
	}
	return error_set(
		error, r,
		"%s, and the profkeep that ran it kept no line tables. Run the tests again, "
		"say where a copy is with --binaries, or leave it out with --ignore-missing",
		error->text);
}

int report_module_load_counts(const struct report_module *module, struct tally *tally,
			      struct error *error)
{
	for (size_t i = 0; i < module->run_count; i++) {
		const struct stored_module *run = &module->runs[i];
		int r = tally_load(tally, run->dir_fd, run->entry, error);

		if (r < 0)
			return error_set(error, r, "%s is half-written or damaged: %s",
					 run->dir_path, error->text);
	}
	return 0;
}

void report_module_unload(struct report_module *module)
{
	if (module->loaded)
		module->toolchain->module_destroy(TAKE_PTR(module->loaded));
}

/*
 * A cheap test by size and time. It avoids reading the binary in the usual cases, where the binary
 * is untouched or is not there at all.
 */
static bool may_be_rebuilt(json_object *entry)
{
	json_object *content = json_get(entry, "content", json_type_object);
	struct stat status;

	if (stat(json_get_text(entry, "path"), &status) < 0)
		return false;

	uint64_t modified_ns = clock_to_ns(status.st_mtim);

	return (uint64_t)status.st_size != json_get_u64(content, "size") ||
	       modified_ns != json_get_u64(content, "modified_ns");
}

void report_module_warn_if_rebuilt(const struct report_module *module)
{
	const char *path = report_module_path(module);
	struct module *present;
	struct error ignored;

	if (!module->run_count || !may_be_rebuilt(module->runs->entry) ||
	    binary_read(path, module->toolchain, &present, &ignored) < 0)
		return;
	if (!present || memcmp(present->id, module->id, MODULE_ID_BYTES) != 0)
		log_message("%s has been rebuilt since it ran; the report is of the build that ran",
			    path);
	if (present)
		module->toolchain->module_destroy(present);
}
