/*
 * The format was made for Java. Here a folder is a package, a source is a class, and a function is
 * a method. GitLab reads no file over 10 MiB, so nothing is indented and no default is written.
 */
#include "report/export/cobertura.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/path.h"
#include "report/demangle.h"
#include "report/export/xml.h"

struct source {
	const struct coverage_file *file;
	const char *path;
	size_t folder_length; /* without the last slash */
};

static int compare_folders(const struct source *a, const struct source *b)
{
	int order = memcmp(a->path, b->path, MIN(a->folder_length, b->folder_length));

	return order ? order : COMPARE(a->folder_length, b->folder_length);
}

/*
 * Sources outside the root come last: GitLab gives the lines of a file that it does not know to the
 * next file that it knows.
 */
static int compare_sources(const void *left, const void *right)
{
	const struct source *a = left, *b = right;
	int order = COMPARE(*a->path == '/', *b->path == '/');

	if (!order)
		order = compare_folders(a, b);
	return order ? order : strcmp(a->path, b->path);
}

/* Where there is nothing to cover, the rate is 1, as in Cobertura and gcovr. */
static double rate_of(struct coverage_ratio ratio)
{
	return ratio.total ? (double)ratio.hit / ratio.total : 1;
}

static void write_rates(const struct coverage_ratio *ratios, FILE *out)
{
	fprintf(out, " line-rate=\"%.8g\" branch-rate=\"%.8g\" complexity=\"0\"",
		rate_of(ratios[COVERAGE_LINE]), rate_of(ratios[COVERAGE_BRANCH]));
}

static void write_line(const struct xml_line *line, FILE *out)
{
	const struct coverage_ratio *branches = &line->branches;

	/* Jenkins takes a count that does not fit a Java int for 0. */
	fprintf(out, "<line number=\"%" PRIu32 "\" hits=\"%" PRIu64 "\"", line->number,
		MIN(line->count, INT32_MAX));
	if (branches->total)
		fprintf(out,
			" branch=\"true\" condition-coverage=\"%" PRIu64 "%% (%" PRIu64 "/%" PRIu64
			")\"",
			100 * branches->hit / branches->total, branches->hit, branches->total);
	fputs("/>\n", out);
}

/*
 * A method lists only the line on which it begins, with the number of its calls. Jenkins refuses
 * two methods with the same name and signature, so the signature is that line.
 */
static bool write_method(const char *linker_name, const struct xml_line *start, FILE *out)
{
	_cleanup_free_ char *name = demangle(linker_name, true);

	if (!name)
		return false;
	fputs("<method name=\"", out);
	xml_text(name, out);
	fprintf(out,
		"\" signature=\"@%" PRIu32
		"\" line-rate=\"%d\" branch-rate=\"1\" complexity=\"0\"><lines>",
		start->number, start->count != 0);
	write_line(start, out);
	fputs("</lines></method>\n", out);
	return true;
}

/* Functions that begin on one line are one method, as they count as one in every total. */
static bool write_methods(const struct coverage_list *functions, FILE *out)
{
	for (size_t i = 0; i < functions->count;) {
		const struct coverage_item *first = &functions->entries[i].item;
		struct xml_line start = {.number = first->line};

		for (; i < functions->count && functions->entries[i].item.line == first->line; i++)
			start.count += MIN(functions->entries[i].item.count, INT32_MAX);
		if (!write_method(first->name, &start, out))
			return false;
	}
	return true;
}

static bool write_class(const struct source *source, FILE *out)
{
	struct xml_lines lines = {.file = source->file};

	/* Tools join the classes of one name, and two folders can each have a util.c. */
	fputs("<class name=\"", out);
	xml_text(source->path, out);
	fputs("\" filename=\"", out);
	xml_text(source->path, out);
	fputc('"', out);
	write_rates(source->file->ratios, out);
	fputs(">\n<methods>\n", out);
	if (!write_methods(&source->file->lists[COVERAGE_FUNCTION], out))
		return false;
	fputs("</methods>\n<lines>\n", out);
	for (struct xml_line line; xml_next_line(&lines, &line);)
		write_line(&line, out);
	fputs("</lines>\n</class>\n", out);
	return true;
}

/* The sources are those of one folder. */
static bool write_package(const struct source *sources, size_t count, FILE *out)
{
	_cleanup_free_ char *folder = strndup(sources->path, sources->folder_length);
	struct coverage_ratio ratios[COVERAGE_KINDS] = {0};

	if (!folder)
		return false;
	for (size_t i = 0; i < count; i++) {
		for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
			ratios[kind].hit += sources[i].file->ratios[kind].hit;
			ratios[kind].total += sources[i].file->ratios[kind].total;
		}
	}
	/* Jenkins makes up a random name for an empty one. */
	fputs("<package name=\"", out);
	xml_text(*folder ? folder : ".", out);
	fputc('"', out);
	write_rates(ratios, out);
	fputs(">\n<classes>\n", out);
	for (size_t i = 0; i < count; i++)
		if (!write_class(&sources[i], out))
			return false;
	fputs("</classes>\n</package>\n", out);
	return true;
}

/* The time is that of the last run, so that the same runs always give the same file. */
static void write_head(const struct export_input *input, FILE *out)
{
	const struct coverage_ratio *ratios = input->coverage->ratios;
	uint64_t time_ns = 0;

	for (size_t i = 0; i < input->dirs->count; i++)
		time_ns = MAX(time_ns, json_get_u64(input->dirs->items[i].json, "updated_ns"));
	fputs(XML_DECLARATION "<coverage", out);
	write_rates(ratios, out);
	fprintf(out,
		" lines-covered=\"%" PRIu64 "\" lines-valid=\"%" PRIu64
		"\" branches-covered=\"%" PRIu64 "\" branches-valid=\"%" PRIu64
		"\" version=\"profkeep " PROFKEEP_VERSION "\" timestamp=\"%" PRIu64 "\">\n",
		ratios[COVERAGE_LINE].hit, ratios[COVERAGE_LINE].total, ratios[COVERAGE_BRANCH].hit,
		ratios[COVERAGE_BRANCH].total, (uint64_t)(time_ns / NS_PER_S));
	fputs("<sources><source>", out);
	xml_text(input->options->root, out);
	fputs("</source></sources>\n<packages>\n", out);
}

bool cobertura_write(const void *export_input, FILE *out)
{
	const struct export_input *input = export_input;
	const struct coverage_file *file = input->coverage->files;
	size_t count = HASH_COUNT(file);
	_cleanup_free_ struct source *sources = calloc(count + 1, sizeof(*sources));

	if (!sources)
		return false;
	for (struct source *source = sources; file; file = file->hh.next) {
		const char *path = export_path(input, file->path);
		size_t name_at = path_base_name(path) - path;

		*source++ = (struct source){file, path, name_at ? name_at - 1 : 0};
	}
	qsort(sources, count, sizeof(*sources), compare_sources);
	write_head(input, out);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_folders(&sources[first], &sources[end]) == 0)
			end++;
		if (!write_package(sources + first, end - first, out))
			return false;
	}
	fputs("</packages>\n</coverage>\n", out);
	return true;
}
