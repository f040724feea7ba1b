#include "toolchain/gcov/stored.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <zlib.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/module.h"
#include "toolchain/gcov/notes.h"
#include "toolchain/gcov/values.h"

#define LAYOUT_MAGIC 0x4c474b50U /* "PKGL" */
#define LAYOUT_VERSION 1
#define LAYOUT_MAX_BYTES (1U << 30)
#define MAX_COUNTERS (MODULE_MAX_COUNTER_BYTES / 8)

const char *gcov_stored_name(json_object *listing, const char *key)
{
	const char *name = json_get_text(listing, key);

	if (!name || !text_starts_with(name, GCOV_OUTPUT_FOLDER "/") || strstr(name, "/../"))
		return NULL;
	return name;
}

static int write_layout(const struct gcov_module *module, int dir_fd, const char *name)
{
	_cleanup_(buffer_deinit) struct buffer layout = {0};

	buffer_uint(&layout, LAYOUT_MAGIC, 4);
	buffer_uint(&layout, LAYOUT_VERSION, 4);
	buffer_uint(&layout, module->array_count, 4);
	for (size_t i = 0; i < module->array_count; i++)
		buffer_uint(&layout, module->arrays[module->by_function[i]].first_counter, 4);
	buffer_uint(&layout, crc32_z(0, layout.data, layout.size), 4);
	return layout.failed ? -ENOMEM : file_replace(dir_fd, name, layout.data, layout.size);
}

int gcov_stored_write(struct module *base, const struct destination *destination,
		      struct error *error)
{
	struct gcov_module *module = GCOV_MODULE(base);
	json_object *entry = destination->entry;
	_cleanup_free_ char *name = text_format(GCOV_OUTPUT_FOLDER "/%s/layout", base->name);

	if (!name)
		return error_no_memory(error);
	if (!module->layout_is_stored ||
	    faccessat(destination->dir_fd, name, F_OK, AT_EACCESS) < 0) {
		int r = write_layout(module, destination->dir_fd, name);

		if (r < 0)
			return error_system(error, r, "cannot write %s", name);
		module->layout_is_stored = true;
	}
	if (!json_append(json_get(entry, "files", json_type_array), json_text(name)) ||
	    !json_set_text(entry, "layout", name))
		return error_no_memory(error);
	for (size_t i = 0; i < module->object_count; i++) {
		json_object *listing = json_get_item(entry, "objects", i);
		const struct gcov_notes *notes = module->objects[i].notes;

		if (notes && json_get_text(listing, "notes") &&
		    !json_set_u64(listing, GCOV_NOTES_CRC_KEY, notes->crc))
			return error_no_memory(error);
	}
	return 0;
}

/* The state while a module is read from an output directory. */
struct stored_reader {
	const struct stored_module *stored;
	struct gcov_module *module;
	struct buffer file; /* the content of the file at hand */
	struct error *error;
};

static void reader_deinit(struct stored_reader *reader)
{
	gcov_module_destroy_p(&reader->module);
	buffer_deinit(&reader->file);
}

static int read_file(struct stored_reader *reader, const char *name, size_t limit)
{
	reader->file.size = 0;

	int r = file_read(reader->stored->dir_fd, name, limit, &reader->file);

	if (r < 0)
		return error_system(reader->error, r, "cannot read %s/%s", reader->stored->dir_path,
				    name);
	return 0;
}

/* How many counters an array has in memory. In a file, a value profile's lists add to its size. */
static uint64_t size_in_memory(enum gcov_kind kind, const struct gcda_array *array)
{
	struct cursor sites = gcda_array_cursor(array, "");
	struct gcov_values values;
	uint64_t size = 0;

	if (gcov_rule_of(kind) != GCOV_VALUES)
		return array->size;
	for (; cursor_left(&sites); size += GCOV_SITE_WORDS)
		gcov_values_read(&values, &sites);
	return size;
}

/* Adds an array to the last function. Its address is made up: the arrays lie end to end. */
static int add_array(struct gcov_module *module, enum gcov_kind kind, uint64_t size)
{
	if (module->base.counter_count + size > MAX_COUNTERS)
		return -EFBIG;
	if (ARRAY_RESERVE(module->arrays, module->array_capacity, module->array_count + 1) < 0)
		return -ENOMEM;
	module->arrays[module->array_count++] = (struct gcov_array){
		.address = module->base.counter_count * 8,
		.size = size,
		.function = module->function_count - 1,
		.kind = kind,
		.rule = gcov_rule_of(kind),
	};
	module->base.counter_count += size;
	module->functions[module->function_count - 1].array_count++;
	return 0;
}

/* Adds a function to the last object. */
static int add_function(struct gcov_module *module, const struct gcda_function *stored)
{
	struct gcov_object *object = &module->objects[module->object_count - 1];

	if (module->function_count == GCOV_MAX_FUNCTIONS)
		return -EFBIG;
	if (ARRAY_RESERVE(module->functions, module->function_capacity,
			  module->function_count + 1) < 0)
		return -ENOMEM;
	module->functions[module->function_count++] = (struct gcov_function){
		.identity = stored->present ? stored->identity : (struct gcda_identity){0},
		.object = module->object_count - 1,
		.first_array = module->array_count,
		.present = stored->present,
	};
	object->function_count++;
	object->kinds |= stored->kinds;
	module->kinds |= stored->kinds;
	for (unsigned kind = 0; kind < GCOV_KINDS; kind++) {
		if (!(stored->kinds & 1U << kind))
			continue;

		uint64_t size = size_in_memory(kind, &stored->arrays[kind]);
		int r = size ? add_array(module, kind, size) : 0;

		if (r < 0)
			return r;
	}
	return 0;
}

static int read_functions(struct stored_reader *reader, struct gcda_reader *counts)
{
	struct gcda_function function;

	while (!gcda_reader_is_at_end(counts)) {
		int r = gcda_read_function(counts, &function, reader->error);

		if (r < 0)
			return r;
		if (r == 0)
			return cursor_fail(&counts->cursor, reader->error,
					   "it does not end as a whole file does");
		r = add_function(reader->module, &function);
		if (r == -ENOMEM)
			return error_no_memory(reader->error);
		if (r < 0)
			return error_set(reader->error, r,
					 "%s has more counters or functions than a module may have",
					 counts->cursor.name);
	}
	return cursor_check(&counts->cursor, reader->error);
}

static int read_object(struct stored_reader *reader, json_object *listing)
{
	struct gcov_module *module = reader->module;
	const char *path = json_get_text(listing, "path"),
		   *name = gcov_stored_name(listing, "data");
	struct gcda_reader counts;

	if (!name || !path || !text_ends_with(path, ".gcda") || strlen(path) >= PATH_MAX)
		return error_set(reader->error, -EBADMSG, "%s has a damaged list of objects",
				 reader->stored->dir_path);

	int r = read_file(reader, name, GCDA_MAX_BYTES);

	if (r < 0)
		return r;
	r = gcda_reader_init(&counts, name, &reader->file, reader->error);
	if (r < 0)
		return r;
	if (module->object_count && module->format.version != counts.header.format.version)
		return cursor_fail(&counts.cursor, reader->error, "another compiler's version");
	module->format = counts.header.format;

	struct gcov_object *object = &module->objects[module->object_count++];

	*object = (struct gcov_object){
		.path = strdup(path),
		.stamp = counts.header.stamp,
		.checksum = counts.header.checksum,
		.first_function = module->function_count,
		.notes_sought = true, /* that is for gcov_notes_seek_all() to do */
	};
	if (!object->path)
		return error_no_memory(reader->error);
	r = read_functions(reader, &counts);
	if (r == 0 && !object->function_count)
		return cursor_fail(&counts.cursor, reader->error, "no functions");
	return r;
}

/* Moves each array to the address that gives its counters the numbers that they had in the run. */
static int read_layout(struct stored_reader *reader, const char *name)
{
	struct gcov_module *module = reader->module;
	int r = read_file(reader, name, LAYOUT_MAX_BYTES);

	if (r < 0)
		return r;

	struct cursor cursor = cursor_make(name, reader->file.data, reader->file.size);

	if (cursor_u32(&cursor) != LAYOUT_MAGIC)
		return cursor_fail(&cursor, reader->error, "not a layout of counters");

	uint32_t version = cursor_u32(&cursor);

	if (version > LAYOUT_VERSION)
		return error_set(
			reader->error, -ENOTSUP,
			"%s has version %u, from a newer profkeep; this one reads up to %d", name,
			version, LAYOUT_VERSION);
	if (cursor_u32(&cursor) != module->array_count)
		return cursor_fail(&cursor, reader->error, "it does not fit the module's counts");
	for (size_t i = 0; i < module->array_count; i++) {
		uint64_t first_counter = cursor_u32(&cursor);

		/* Arrays that stay in bounds and do not overlap also leave no gap. */
		if (first_counter + module->arrays[i].size > module->base.counter_count)
			return cursor_fail(&cursor, reader->error, "a counter is out of range");
		module->arrays[i].address = first_counter * 8;
	}

	uint32_t crc = crc32_z(0, cursor.data, cursor.offset);

	if (cursor_u32(&cursor) != crc || cursor_left(&cursor))
		return cursor_fail(&cursor, reader->error, "a wrong checksum");
	return cursor_check(&cursor, reader->error);
}

static int read_module(struct stored_reader *reader, const char *layout)
{
	struct gcov_module *module = reader->module;
	size_t count = json_get_length(reader->stored->entry, "objects");
	int r = 0;

	if (count > GCOV_MAX_OBJECTS)
		return error_set(reader->error, -EFBIG,
				 "%s lists more objects than the limit of %d",
				 reader->stored->dir_path, GCOV_MAX_OBJECTS);
	if (ARRAY_RESERVE(module->objects, module->object_capacity, count) < 0)
		return error_no_memory(reader->error);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = read_object(reader, json_get_item(reader->stored->entry, "objects", i));
	if (r < 0)
		return r;
	if (!module->array_count)
		return error_set(reader->error, -EBADMSG, "%s lists a module without counters",
				 reader->stored->dir_path);
	if (layout)
		r = read_layout(reader, layout);
	if (r < 0)
		return r;
	return gcov_module_number_counters(module, reader->stored->dir_path, reader->error);
}

int gcov_stored_load(const struct stored_module *stored, bool for_labels, struct module **out,
		     struct error *error)
{
	_cleanup_(reader_deinit) struct stored_reader reader = {.stored = stored, .error = error};
	const char *layout = gcov_stored_name(stored->entry, "layout");

	if (!layout && json_get_text(stored->entry, "layout"))
		return error_set(error, -EBADMSG, "%s lists a layout that is not inside it",
				 stored->dir_path);
	if (!layout && for_labels)
		return error_set(error, -ENODATA,
				 "%s is from an earlier profkeep, whose labels need the binary",
				 stored->dir_path);
	reader.module = calloc(1, sizeof(*reader.module));
	if (!reader.module)
		return error_no_memory(error);

	int r = read_module(&reader, layout);

	if (r < 0)
		return r;
	*out = &TAKE_PTR(reader.module)->base;
	return 0;
}
