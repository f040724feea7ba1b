/* The input is what --object may be given: an object, an archive or a program. */
#include "objects/built_object.h"
#include "objects/reader.h"

/* Where no file lies, so that a thin archive or a name of notes leads nowhere. */
#define PATH "/nonexistent/input.o"

static int open_file(struct coverage_sink *sink, const struct source_name *name _unused_,
		     void **file)
{
	*file = sink;
	return 0;
}

static int add_item(struct coverage_sink *sink _unused_, void *file _unused_,
		    enum coverage_kind kind _unused_, const struct coverage_item *item _unused_)
{
	return 0;
}

static void warn(struct coverage_sink *sink _unused_, const char *text _unused_)
{
}

static int add_tables(struct tables_sink *sink _unused_, struct object_tables *tables,
		      struct error *error)
{
	const struct toolchain_objects *objects = tables->toolchain->reporting->objects;
	_cleanup_(key_set_deinit) struct key_set known = {0};
	struct coverage_sink items = {COVERAGE_ALL_BITS, open_file, add_item, warn,
				      .known = &known};
	int r = objects->trim(tables, &known, true, error);

	if (r < 0 || !tables->bytes.size)
		return r;
	return objects->evaluate(tables, &items, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(buffer_deinit) struct buffer copy = {0};
	struct tables_sink sink = {.add = add_tables};
	struct error error;

	buffer_bytes(&copy, data, size);
	object_reader_read_bytes(PATH, copy.data, copy.size, &sink, &error);
	key_set_deinit(&sink.seen);
	return 0;
}
