#include "objects/store.h"

#include <errno.h>
#include <fcntl.h>

#include "base/build_check.h"
#include "base/progress.h"
#include "objects/index.h"
#include "objects/reader.h"
#include "objects/search.h"
#include "output/directory.h"
#include "output/source_list.h"
#include "toolchain/registry.h"
#include "toolchain/source_path.h"

/* The state of object_store_add(). */
struct storing {
	struct tables_sink sink;
	struct source_locator locator;
	const char *directory;
	int dir_fd;
	struct key_set known;
	struct key_set replaced; /* the paths whose earlier entries go */
	struct source_list sources;
	struct object_index index;
	const char *original; /* of the copy that is being read; or NULL */
	int write_failure;    /* which ends the work, as a file that cannot be read does not */
	struct error write_error;
};

static void storing_deinit(struct storing *storing)
{
	key_set_deinit(&storing->sink.seen);
	key_set_deinit(&storing->known);
	key_set_deinit(&storing->replaced);
	source_list_deinit(&storing->sources);
	object_index_deinit(&storing->index);
	cleanup_close(&storing->dir_fd);
}

static int locate(struct source_locator *locator, const struct source_name *name,
		  const char *object, char **path)
{
	struct source_list *sources = &CONTAINER_OF(locator, struct storing, locator)->sources;
	const char *found;

	if (source_list_add(sources, name, object) < 0 ||
	    source_list_find(sources, name, object, &found) < 0)
		return -ENOMEM;
	*path = found ? strdup(found) : source_path_recorded(name);
	return *path ? 0 : -ENOMEM;
}

static int store_tables(struct tables_sink *sink, struct object_tables *tables, struct error *error)
{
	struct storing *storing = CONTAINER_OF(sink, struct storing, sink);
	_cleanup_(built_object_deinit) struct built_object object = {0};

	if (storing->original) {
		free(tables->path);
		tables->path = strdup(storing->original);
	}
	if (!tables->path || key_set_add(&storing->replaced, key_of_text(tables->path)) < 0)
		return error_no_memory(error);

	int r = built_object_init(&object, tables, &storing->known, &storing->locator, error);

	if (r > 0 && !storing->write_failure)
		storing->write_failure = object_index_add(&storing->index, storing->dir_fd, &object,
							  &storing->write_error);
	return MIN(r, 0);
}

static int add_known_code(struct storing *storing, struct error *error)
{
	_cleanup_json_ json_object *run = NULL;
	int r = directory_read_run(storing->dir_fd, storing->directory, &run, error);

	if (r < 0)
		return r;
	JSON_FOR_EACH(entry, run, "modules") {
		struct stored_module stored = {storing->dir_fd, storing->directory, entry};
		const char *name = json_get_text(entry, "toolchain"),
			   *path = json_get_text(entry, "path");
		const struct toolchain *toolchain = name ? toolchain_named(name) : NULL;

		/* No report has the code of a check. A report names a module that is damaged. */
		if (toolchain && path && !build_check_owns_path(path) &&
		    !build_check_has_name(path) &&
		    toolchain->reporting->objects->add_known(&stored, true, &storing->known,
							     error) == -ENOMEM)
			return -ENOMEM;
	}
	return 0;
}

static int store_file(struct storing *storing, const char *path, struct error *error)
{
	if (key_set_add(&storing->replaced, key_of_text(path)) < 0)
		return error_no_memory(error);

	int r = object_reader_read(path, &storing->sink, error);

	if (storing->write_failure) {
		*error = storing->write_error;
		return storing->write_failure;
	}
	/* What `configure` leaves behind is often no longer whole. */
	if (r >= 0 || r == -ENOMEM || build_check_has_name(path))
		return r == -ENOMEM ? r : 0;
	return object_index_add_fault(&storing->index, path, error->text) < 0
		       ? error_no_memory(error)
		       : 0;
}

static int store_files(struct storing *storing, const char *const *paths, size_t count,
		       struct error *error)
{
	_cleanup_(found_files_deinit) struct found_files files = {0};
	_cleanup_(progress_end) struct progress progress = progress_begin();

	for (size_t i = 0; i < count; i++) {
		int r = build_check_owns_path(paths[i]) ? 0
							: found_files_add(&files, paths[i], error);

		if (r < 0 && r != -ENOENT && r != -ENOTDIR)
			return r;
	}
	found_files_sort(&files);
	for (size_t i = 0; i < files.count; i++) {
		progress_show_share(&progress, "reading what was built", i, files.count);

		int r = store_file(storing, files.items[i].path, error);

		if (r < 0)
			return r;
	}
	return 0;
}

static int keep_earlier_entries(struct storing *storing, struct error *error)
{
	_cleanup_(object_index_deinit) struct object_index earlier = {0};
	int r = object_index_load(&earlier, storing->dir_fd, storing->directory, error);

	for (size_t i = 0; r == 0 && i < object_index_count(&earlier); i++) {
		json_object *entry = object_index_entry(&earlier, i);
		_cleanup_free_ char *path = object_entry_path(entry);

		if (!path || (!key_set_has(&storing->replaced, key_of_text(path)) &&
			      object_index_append(&storing->index, entry) < 0))
			return error_no_memory(error);
	}
	return r;
}

/* One of the two lists is NULL. */
static int store(const char *directory, const char *const *paths, const struct object_copy *copies,
		 size_t count, struct error *error)
{
	_cleanup_(storing_deinit) struct storing storing = {
		.sink.add = store_tables,
		.locator.locate = locate,
		.directory = directory,
		.dir_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
		.sources.reads_facts = true,
	};

	if (storing.dir_fd < 0)
		return error_system(error, -errno, "cannot open %s", directory);

	int r = add_known_code(&storing, error);

	if (r == 0)
		r = source_list_load(&storing.sources, storing.dir_fd, directory, error);
	if (r == 0 && paths)
		r = store_files(&storing, paths, count, error);
	for (size_t i = 0; r == 0 && copies && i < count; i++) {
		storing.original = copies[i].original;
		r = store_file(&storing, copies[i].path, error);
	}
	if (r == 0)
		r = keep_earlier_entries(&storing, error);
	if (r == 0)
		r = source_list_write(&storing.sources, storing.dir_fd, error);
	if (r < 0)
		return r;
	return object_index_write(&storing.index, storing.dir_fd, error);
}

int object_store_add(const char *directory, const char *const *paths, size_t count,
		     struct error *error)
{
	return store(directory, paths, NULL, count, error);
}

int object_store_add_copies(const char *directory, const struct object_copy *copies, size_t count,
			    struct error *error)
{
	return store(directory, NULL, copies, count, error);
}
