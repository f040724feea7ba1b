#include "who/line_reader.h"

/* Each evaluation opens its sources anew, and finding a source's path takes longer than the rest.
 */
struct known_source {
	struct question_file *file; /* NULL if the question is not about it */
	UT_hash_handle hh;
	char key[];
};

void line_reader_deinit(struct line_reader *reader)
{
	HASH_DESTROY(reader->sources, free);
	buffer_deinit(&reader->key);
	free(reader->lines);
	free(reader->functions);
}

/* NULL when out of memory. */
static const struct known_source *get_source(struct line_reader *reader,
					     const struct source_name *name)
{
	_cleanup_(source_display_deinit) struct source_display display = {0};
	struct buffer *key = &reader->key;
	struct known_source *source;

	key->size = 0;
	if (name->directory)
		buffer_bytes(key, name->directory, strlen(name->directory) + 1);
	buffer_bytes(key, name->path, strlen(name->path) + 1);
	if (key->failed)
		return NULL;
	HASH_FIND(hh, reader->sources, key->data, key->size, source);
	if (source)
		return source;
	if (source_names_get(reader->names, reader->module, name, &display) < 0 ||
	    !(source = calloc(1, sizeof(*source) + key->size)))
		return NULL;
	source->file = question_find_file(reader->question, &display);
	memcpy(source->key, key->data, key->size);
	HASH_ADD(hh, reader->sources, key[0], key->size, source);
	if (HASH_ADD_FAILED(source))
		free(TAKE_PTR(source));
	return source;
}

static int open_file(struct coverage_sink *sink, const struct source_name *name, void **file)
{
	struct line_reader *reader = CONTAINER_OF(sink, struct line_reader, sink);
	const struct known_source *source = get_source(reader, name);

	if (!source)
		return -ENOMEM;
	*file = source->file;
	/* A function of another file can have the lines, if they were inlined into it. */
	if (!*file && sink->kinds & COVERAGE_BIT(COVERAGE_FUNCTION))
		*file = reader;
	return 0;
}

static int add_function(struct line_reader *reader, const struct question_file *file,
			const struct coverage_item *item)
{
	if (ARRAY_RESERVE(reader->functions, reader->function_capacity,
			  reader->function_count + 1) < 0)
		return -ENOMEM;
	reader->functions[reader->function_count++] =
		(struct read_function){file, {item->line, MAX(item->line, item->end_line)}};
	reader->started_functions += item->count != 0;
	return 0;
}

static int add_item(struct coverage_sink *sink, void *file, enum coverage_kind kind,
		    const struct coverage_item *item)
{
	struct line_reader *reader = CONTAINER_OF(sink, struct line_reader, sink);

	if (kind == COVERAGE_FUNCTION)
		return add_function(reader, file == reader ? NULL : file, item);
	if (kind != COVERAGE_LINE || file == reader)
		return 0;
	if (ARRAY_RESERVE(reader->lines, reader->line_capacity, reader->line_count + 1) < 0)
		return -ENOMEM;
	reader->lines[reader->line_count++] = (struct read_line){file, item->line, item->count};
	return 0;
}

/* Most of what a module leaves out has nothing to do with the lines that were asked about. */
static void ignore_warning(struct coverage_sink *sink _unused_, const char *text _unused_)
{
}

static const struct toolchain_reporting *begin(struct line_reader *reader, bool wants_functions)
{
	unsigned kinds = COVERAGE_BIT(COVERAGE_LINE) | wants_functions << COVERAGE_FUNCTION;

	reader->sink = (struct coverage_sink){.kinds = kinds,
					      .open_file = open_file,
					      .add_item = add_item,
					      .warn = ignore_warning};
	reader->line_count = reader->function_count = reader->started_functions = 0;
	return reader->module->toolchain->reporting;
}

int line_reader_list_stretches(struct line_reader *reader, struct stretch_visitor *visitor,
			       struct error *error)
{
	return begin(reader, false)->list_stretches(reader->module, &reader->sink, visitor, error);
}

int line_reader_read_label(struct line_reader *reader, const struct label_counts *label,
			   struct error *error)
{
	return begin(reader, reader->question->is_cautious)
		->evaluate_label(reader->module, label, &reader->sink, error);
}

int line_reader_read_tally(struct line_reader *reader, const struct tally *tally,
			   struct error *error)
{
	return begin(reader, false)->evaluate_tally(tally, &reader->sink, error);
}
