#include "report/export/markdown_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/file_table.h"

#define MAX_NAME_BYTES 200
#define MAX_TABLE_BYTES 16000

static size_t longest_run_of_backticks(const char *text)
{
	size_t longest = 0;

	for (; *text; text++)
		longest = MAX(longest, strspn(text, "`"));
	return longest;
}

static void print_backticks(size_t count, FILE *out)
{
	while (count--)
		fputc('`', out);
}

bool markdown_name(const char *text, bool is_in_table, FILE *out)
{
	size_t length = strlen(text);
	_cleanup_free_ char *shown = length > MAX_NAME_BYTES
					     ? text_format("...%s", text + length - MAX_NAME_BYTES)
					     : strdup(length ? text : " ");

	if (!shown)
		return false;
	text_make_printable(shown);

	size_t fence = longest_run_of_backticks(shown) + 1;
	/* A parser takes one space away from each end, if both have one. */
	const char *padding = fence > 1 || *shown == ' ' ? " " : "";

	print_backticks(fence, out);
	fputs(padding, out);
	for (const char *at = shown; *at; at++) {
		/* A table is cut into cells before code spans are looked for. */
		if (*at == '|' && is_in_table)
			fputc('\\', out);
		fputc(*at, out);
	}
	fputs(padding, out);
	print_backticks(fence, out);
	return true;
}

void markdown_head(unsigned kinds, const char *last, FILE *out)
{
	fputs("\n| File |", out);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++)
		if (kinds & COVERAGE_BIT(kind))
			fprintf(out, " %s |", FILE_TABLE_TITLES[kind]);
	if (last)
		fprintf(out, " %s |", last);
	fputs("\n|---|", out);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++)
		if (kinds & COVERAGE_BIT(kind))
			fputs("--:|", out);
	fputs(last ? "---|\n" : "\n", out);
}

void markdown_ratio(struct coverage_ratio ratio, FILE *out)
{
	unsigned permille = coverage_permille(ratio);

	if (ratio.total)
		fprintf(out, "%u.%u%% (%" PRIu64 "/%" PRIu64 ")", permille / 10, permille % 10,
			ratio.hit, ratio.total);
	else
		fputc('-', out);
}

void markdown_ratio_cells(const struct coverage_ratio *ratios, unsigned kinds, FILE *out)
{
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		if (!(kinds & COVERAGE_BIT(kind)))
			continue;
		fputc(' ', out);
		markdown_ratio(ratios[kind], out);
		fputs(" |", out);
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct markdown_row *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->path, b->path);
}

bool markdown_print_rows(const struct markdown_rows *rows, FILE *out)
{
	long end = ftell(out) + MAX_TABLE_BYTES;
	size_t done = 0;

	qsort(rows->items, rows->count, sizeof(*rows->items), compare_rows);
	while (done < rows->count && ftell(out) < end)
		if (!rows->print(rows->context, &rows->items[done++], out))
			return false;
	if (done < rows->count)
		fprintf(out, "\nAnd %zu more, for which there is no room here.\n",
			rows->count - done);
	return true;
}

bool markdown_print_files(const struct export_input *input, const struct coverage *coverage,
			  markdown_row_printer *print, FILE *out)
{
	_cleanup_free_ struct markdown_row *items =
		calloc(HASH_COUNT(coverage->files) + 1, sizeof(*items));
	struct markdown_rows rows = {items, 0, coverage, print};

	if (!items)
		return false;
	for (const struct coverage_file *file = coverage->files; file; file = file->hh.next) {
		struct coverage_ratio lines = file->ratios[COVERAGE_LINE];

		items[rows.count++] = (struct markdown_row){file, export_path(input, file->path),
							    lines.total - lines.hit};
	}
	return markdown_print_rows(&rows, out);
}
