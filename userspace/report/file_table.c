#include "report/file_table.h"

#include <inttypes.h>

#include "base/text.h"

#define JSON_FORMAT 1
#define MAX_NAME_COLUMNS 60 /* a longer name shifts the numbers of its own row only */

const char *const FILE_TABLE_TITLES[COVERAGE_KINDS] = {"Lines", "Functions", "Branches", "Regions",
						       "MC/DC"};
static const char *const KEYS[COVERAGE_KINDS] = {"lines", "functions", "branches", "regions",
						 "conditions"};

struct table {
	FILE *out;
	int name_width;
	unsigned kinds;
	int ratio_widths[COVERAGE_KINDS];
};

unsigned file_table_kinds(const struct coverage *coverage)
{
	unsigned kinds = 0;

	for (int kind = 0; kind < COVERAGE_KINDS; kind++)
		if (kind < COVERAGE_COMMON_KINDS || coverage->ratios[kind].total)
			kinds |= COVERAGE_BIT(kind);
	return kinds;
}

static int format_ratio(char *text, size_t size, struct coverage_ratio ratio)
{
	return snprintf(text, size, "%" PRIu64 "/%" PRIu64, ratio.hit, ratio.total);
}

static bool print_row(const struct table *table, const char *name,
		      const struct coverage_ratio *ratios)
{
	_cleanup_free_ char *shown = strdup(name);

	if (!shown)
		return false;
	text_make_printable(shown);
	fprintf(table->out, "%-*s", table->name_width, shown);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		unsigned permille = coverage_permille(ratios[kind]);
		char ratio[48];

		if (!(table->kinds & COVERAGE_BIT(kind)))
			continue;
		format_ratio(ratio, sizeof(ratio), ratios[kind]);
		fprintf(table->out, "   %*s ", table->ratio_widths[kind], ratio);
		if (ratios[kind].total)
			fprintf(table->out, "%3u.%u%%", permille / 10, permille % 10);
		else
			fputs("     -", table->out);
	}
	putc('\n', table->out);
	return true;
}

bool file_table_print(const struct coverage *coverage, FILE *out)
{
	struct table table = {
		.out = out, .name_width = strlen("Total"), .kinds = file_table_kinds(coverage)};
	size_t prefix = coverage_common_prefix(coverage);
	const struct coverage_file *file;

	for (file = coverage->files; file; file = file->hh.next)
		table.name_width = MAX(table.name_width,
				       (int)MIN(strlen(file->path + prefix), MAX_NAME_COLUMNS));
	fprintf(out, "%-*s", table.name_width, "File");
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		uint64_t total = coverage->ratios[kind].total;

		if (!(table.kinds & COVERAGE_BIT(kind)))
			continue;
		table.ratio_widths[kind] =
			format_ratio(NULL, 0, (struct coverage_ratio){total, total});
		fprintf(out, "   %*s", table.ratio_widths[kind] + (int)strlen(" 100.0%"),
			FILE_TABLE_TITLES[kind]);
	}
	putc('\n', out);
	for (file = coverage->files; file; file = file->hh.next)
		if (!print_row(&table, file->path + prefix, file->ratios))
			return false;
	return print_row(&table, "Total", coverage->ratios);
}

bool file_table_set_ratio(json_object *object, const char *key, struct coverage_ratio ratio)
{
	json_object *member = json_object_new_object();

	return json_set(object, key, member) && json_set_u64(member, "hit", ratio.hit) &&
	       json_set_u64(member, "total", ratio.total);
}

bool file_table_set_ratios(json_object *object, const struct coverage_ratio *ratios)
{
	for (int kind = 0; kind < COVERAGE_KINDS; kind++)
		if (!file_table_set_ratio(object, KEYS[kind], ratios[kind]))
			return false;
	return true;
}

json_object *file_table_json(const struct coverage *coverage, bool complete)
{
	_cleanup_json_ json_object *summary = json_object_new_object();

	if (!json_set_u64(summary, "format", JSON_FORMAT) ||
	    !json_set_bool(summary, "complete", complete) ||
	    !file_table_set_ratios(summary, coverage->ratios))
		return NULL;

	json_object *files = json_set_array(summary, "files");

	for (const struct coverage_file *file = coverage->files; file; file = file->hh.next) {
		json_object *entry = json_object_new_object();

		if (!json_append(files, entry) || !json_set_text(entry, "path", file->path) ||
		    !file_table_set_ratios(entry, file->ratios))
			return NULL;
	}
	return files ? TAKE_PTR(summary) : NULL;
}
