#include "report/never_run.h"

#include <errno.h>

#include "base/build_check.h"
#include "base/log.h"
#include "base/progress.h"
#include "objects/reader.h"
#include "output/directory.h"

static void tally_deinit(struct never_run_tally *tally)
{
	key_set_deinit(&tally->seen);
	free(tally->first);
}

/* 0 or -ENOMEM. */
static int tally_add(struct never_run_tally *tally, const char *text)
{
	if (!tally->first)
		tally->first = strdup(text);
	return tally->first && key_set_add(&tally->seen, key_of_text(text)) >= 0 ? 0 : -ENOMEM;
}

void never_run_deinit(struct never_run *never_run)
{
	for (size_t i = 0; i < never_run->waiting_count; i++)
		built_object_deinit(&never_run->waiting[i]);
	free(never_run->waiting);
	key_set_deinit(&never_run->tables_sink.seen);
	tally_deinit(&never_run->faults);
	tally_deinit(&never_run->deleted);
	tally_deinit(&never_run->outdated);
	tally_deinit(&never_run->doubted);
}

bool never_run_is_stored(const struct run_dirs *dirs)
{
	for (size_t i = 0; i < dirs->count; i++)
		if (faccessat(dirs->items[i].fd, NEVER_RUN_FILE, F_OK, 0) == 0)
			return true;
	return false;
}

/* Decides whether the current object counts for a source that is not current. 0 or -ENOMEM. */
static int admit_stale(struct never_run *never_run, enum source_state state, void **handle)
{
	const struct coverage_file *file = *handle;
	struct never_run_tally *tally = &never_run->doubted;

	if (state == SOURCE_DELETED)
		tally = &never_run->deleted;
	else if (file->lists[COVERAGE_LINE].count &&
		 !key_set_has(&never_run->doubted.seen, key_of_text(file->path)))
		tally = &never_run->outdated;
	if (tally != &never_run->doubted)
		*handle = NULL;
	return tally_add(tally, file->path);
}

static int open_file(struct coverage_sink *sink, const struct source_name *name, void **file)
{
	struct never_run *never_run = CONTAINER_OF(sink, struct never_run, sink);
	struct coverage_sink *next = &never_run->filter->sink;
	int state = built_object_source_state(never_run->current, name);

	*file = NULL;
	if (state < 0)
		return state;
	if ((state != SOURCE_CURRENT) != never_run->wants_stale)
		return 0;

	int r = next->open_file(next, name, file);

	if (r < 0 || !*file || state == SOURCE_CURRENT)
		return r;
	return admit_stale(never_run, state, file);
}

static int add_item(struct coverage_sink *sink, void *file, enum coverage_kind kind,
		    const struct coverage_item *item)
{
	struct coverage_sink *next = &CONTAINER_OF(sink, struct never_run, sink)->filter->sink;

	return next->add_item(next, file, kind, item);
}

static void warn(struct coverage_sink *sink, const char *text)
{
	struct coverage_sink *next = &CONTAINER_OF(sink, struct never_run, sink)->filter->sink;

	next->warn(next, text);
}

static const struct toolchain_objects *objects_of(const struct built_object *object)
{
	return object->tables.toolchain->reporting->objects;
}

static int evaluate(struct never_run *never_run, const struct built_object *object,
		    struct error *error)
{
	never_run->current = object;
	source_filter_begin(never_run->filter, object->tables.path, object->tables.toolchain);
	return objects_of(object)->evaluate(&object->tables, &never_run->sink, error);
}

/* Evaluates what need not wait, and takes over the object if some of it must. */
static int take_object(struct never_run *never_run, struct built_object *object,
		       struct error *error)
{
	bool has_placeholders = objects_of(object)->has_placeholders;
	int r = has_placeholders ? 0 : evaluate(never_run, object, error);

	never_run->evaluated++;
	if (r < 0 || (!has_placeholders && !object->stale))
		return r;
	if (ARRAY_RESERVE(never_run->waiting, never_run->waiting_capacity,
			  never_run->waiting_count + 1) < 0)
		return error_no_memory(error);
	never_run->waiting[never_run->waiting_count++] = TAKE(*object, (struct built_object){0});
	return 0;
}

static int read_entry(struct never_run *never_run, const struct run_dir *dir, json_object *entry,
		      struct error *error)
{
	_cleanup_(built_object_deinit) struct built_object object = {0};
	const char *text = json_to_text(entry, false);
	/* The shards of one build list the same objects. */
	int r = text ? key_set_add(&never_run->tables_sink.seen, key_of_text(text)) : -ENOMEM;

	if (r > 0 && object_entry_fault(entry))
		r = tally_add(&never_run->faults, object_entry_fault(entry));
	if (r <= 0)
		return r < 0 ? error_no_memory(error) : 0;
	r = object_entry_read(entry, dir->fd, dir->name, &object, error);
	if (r < 0)
		return r;
	/* Another run may have the code, or a later one that was appended. */
	r = objects_of(&object)->trim(&object.tables, never_run->known, !object.stale, error);
	if (r < 0 || !object.tables.bytes.size)
		return r;
	return take_object(never_run, &object, error);
}

static int read_stored(struct never_run *never_run, const struct run_dir *dir, struct error *error)
{
	_cleanup_(object_index_deinit) struct object_index index = {0};
	int r = object_index_load(&index, dir->fd, dir->name, error);

	for (size_t i = 0; r == 0 && i < object_index_count(&index); i++)
		r = read_entry(never_run, dir, object_index_entry(&index, i), error);
	return r;
}

static int locate(struct source_locator *locator, const struct source_name *name,
		  const char *object, char **path)
{
	struct never_run *never_run = CONTAINER_OF(locator, struct never_run, locator);
	_cleanup_(source_display_deinit) struct source_display display = {0};
	int r = source_names_look_up(&never_run->filter->names, object, name, &display);

	*path = TAKE_PTR(display.path);
	return r;
}

static int add_tables(struct tables_sink *sink, struct object_tables *tables, struct error *error)
{
	struct never_run *never_run = CONTAINER_OF(sink, struct never_run, tables_sink);
	_cleanup_(built_object_deinit) struct built_object object = {0};
	int r = built_object_init(&object, tables, never_run->known, &never_run->locator, error);

	return r > 0 ? take_object(never_run, &object, error) : r;
}

static int read_files(struct never_run *never_run, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	const struct found_files *files = never_run->files;
	bool has_found = false, has_coverage = false;

	for (size_t i = 0; i < files->count; i++) {
		const struct found_file *file = &files->items[i];

		progress_show_share(&progress, "reading objects", i, files->count);

		int r = object_reader_read(file->path, &never_run->tables_sink, error);

		if (r == -ENOMEM || (r < 0 && file->is_named))
			return r;
		if (r == 0 && file->is_named)
			return error_set(
				error, -EINVAL,
				"%s is not an object, an archive or a program that was built for "
				"coverage",
				file->path);
		if (r < 0 && !build_check_has_name(file->path) &&
		    tally_add(&never_run->faults, error->text) < 0)
			return error_no_memory(error);
		has_found |= !file->is_named;
		has_coverage |= !file->is_named && r != 0;
	}
	if (has_found && !has_coverage)
		return error_set(
			error, -EINVAL,
			"nothing in the folders that --object names was built for coverage");
	return 0;
}

int never_run_start(struct never_run *never_run, struct error *error)
{
	never_run->tables_sink.add = add_tables;
	never_run->locator.locate = locate;
	never_run->sink = never_run->filter->sink;
	never_run->sink.open_file = open_file;
	never_run->sink.add_item = add_item;
	never_run->sink.warn = warn;
	for (size_t i = 0; i < never_run->dirs->count; i++) {
		int r = read_stored(never_run, &never_run->dirs->items[i], error);

		if (r < 0)
			return r;
	}
	return read_files(never_run, error);
}

static void tell(const struct never_run_tally *tally, const char *what, const char *advice)
{
	if (tally->seen.count > 1)
		log_message("%s %s, and %zu more like it%s", what, tally->first,
			    tally->seen.count - 1, advice);
	else if (tally->first)
		log_message("%s %s%s", what, tally->first, advice);
}

int never_run_finish(struct never_run *never_run, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < never_run->waiting_count; i++)
		if (objects_of(&never_run->waiting[i])->has_placeholders)
			r = evaluate(never_run, &never_run->waiting[i], error);
	never_run->wants_stale = true;
	for (size_t i = 0; r == 0 && i < never_run->waiting_count; i++)
		if (never_run->waiting[i].stale)
			r = evaluate(never_run, &never_run->waiting[i], error);
	if (r < 0)
		return r;
	tell(&never_run->faults, "some code that never ran may be missing:", "");
	tell(&never_run->deleted, "left out a stale object of the deleted source",
	     "; clean the build to remove it");
	tell(&never_run->outdated, "left out a stale object that never ran and is older than",
	     "; build it again, or clean the build");
	tell(&never_run->doubted, "counted an object that never ran and may be older than",
	     "; build it again if the source has changed");
	return 0;
}
