#include "toolchain/gcov/reporting.h"

#include <errno.h>

#include "toolchain/gcov/evaluation.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/mentions.h"
#include "toolchain/gcov/notes_search.h"
#include "toolchain/gcov/objects.h"
#include "toolchain/gcov/stored.h"
#include "toolchain/gcov/twins.h"

static bool has_lines(struct module *base)
{
	struct gcov_module *module = GCOV_MODULE(base);

	for (size_t i = 0; i < module->object_count; i++)
		if (gcov_module_notes(module, i))
			return true;
	return false;
}

/* Reads the lines of one object's functions, with no counts. */
struct line_reader {
	struct gcov_sources sources;
	struct gcov_mentions mentions; /* of the function that was read last */
};

static void line_reader_deinit(struct line_reader *reader)
{
	gcov_sources_deinit(&reader->sources);
	free(reader->mentions.items);
}

static struct line_reader line_reader_make(struct gcov_module *module, size_t object,
					   struct coverage_sink *sink)
{
	return (struct line_reader){.sources = {.sink = sink,
						.notes = gcov_module_notes(module, object),
						.data_path = module->objects[object].path}};
}

static int read_lines(struct line_reader *reader, const struct gcov_notes_function *function)
{
	const struct gcov_source *home;

	reader->mentions.count = 0;
	if (function->is_artificial)
		return 0;

	int r = gcov_sources_get(&reader->sources, function->source, &home);

	if (r < 0)
		return r;
	return gcov_mentions_read(&reader->mentions, &reader->sources, function);
}

static int explain_failure(int code, const struct gcov_object *object, struct error *error)
{
	if (code == -EBADMSG)
		return error_set(error, code, "the notes of %s are damaged", object->path);
	return error_system(error, code, "cannot read the notes of %s", object->path);
}

/* A sink that wants no file, and only passes the names on. */
struct name_sink {
	struct coverage_sink base;
	int (*visit)(void *context, const struct source_name *name);
	void *context;
};

static int pass_name_on(struct coverage_sink *base, const struct source_name *name, void **file)
{
	struct name_sink *sink = CONTAINER_OF(base, struct name_sink, base);

	*file = NULL;
	return sink->visit(sink->context, name);
}

static int list_sources(struct module *base,
			int (*visit)(void *context, const struct source_name *name), void *context,
			struct error *error)
{
	struct gcov_module *module = GCOV_MODULE(base);
	struct name_sink sink = {
		.base.open_file = pass_name_on, .visit = visit, .context = context};

	for (size_t object = 0; object < module->object_count; object++) {
		_cleanup_(line_reader_deinit) struct line_reader reader =
			line_reader_make(module, object, &sink.base);
		const struct gcov_notes *notes = reader.sources.notes;

		for (size_t i = 0; notes && i < notes->function_count; i++) {
			int r = read_lines(&reader, &notes->functions[i]);

			if (r < 0)
				return explain_failure(r, &module->objects[object], error);
		}
	}
	return 0;
}

static int visit_mentions(const struct gcov_mentions *mentions, size_t function,
			  struct stretch_visitor *visitor)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < mentions->count; i++) {
		const struct gcov_mention *mention = &mentions->items[i];

		r = visitor->visit(visitor, &(struct stretch){mention->source->file, function,
							      mention->line, mention->line});
	}
	return r;
}

static int list_object_stretches(struct gcov_module *module, size_t index,
				 struct coverage_sink *sink, struct stretch_visitor *visitor)
{
	_cleanup_(line_reader_deinit) struct line_reader reader =
		line_reader_make(module, index, sink);
	const struct gcov_object *object = &module->objects[index];

	for (size_t i = 0; reader.sources.notes && i < object->function_count; i++) {
		const struct gcov_function *function =
			&module->functions[object->first_function + i];

		if (!function->present)
			continue;

		const struct gcov_notes_function *described =
			gcov_notes_function(reader.sources.notes, &function->identity);
		int r = described ? read_lines(&reader, described) : -EBADMSG;

		if (r == 0)
			r = visit_mentions(&reader.mentions, object->first_function + i, visitor);
		if (r < 0)
			return r;
	}
	return 0;
}

static int list_stretches(struct module *base, struct coverage_sink *sink,
			  struct stretch_visitor *visitor, struct error *error)
{
	struct gcov_module *module = GCOV_MODULE(base);

	for (size_t i = 0; i < module->object_count; i++) {
		int r = list_object_stretches(module, i, sink, visitor);

		if (r < 0)
			return explain_failure(r, &module->objects[i], error);
	}
	return 0;
}

const struct toolchain_reporting gcov_reporting = {
	.coverage_flags = "--coverage, and keep the .gcno files",
	.objects = &gcov_objects,
	.module_store = gcov_stored_write,
	.module_load = gcov_stored_load,
	.module_find_tables = gcov_notes_seek_all,
	.twin_digest = gcov_twin_digest,
	.has_lines = has_lines,
	.list_sources = list_sources,
	.tally_add_counts = gcov_tally_add_counts,
	.evaluate_tally = gcov_evaluate_tally,
	.evaluate_label = gcov_evaluate_label,
	.list_stretches = list_stretches,
};
