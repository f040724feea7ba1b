#include "report/lcov.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "report/demangle.h"

struct reader {
	struct coverage *coverage;
	struct coverage_file *file; /* NULL between files, and in one that is left out */
	/* llvm-cov lists a file's functions, and then their counts in the same order. */
	uint32_t *function_lines;
	size_t function_count, function_capacity, functions_counted;
};

static void reader_deinit(struct reader *reader)
{
	free(reader->function_lines);
}

/* The number before the next comma; 0 for "-". llvm-cov prints a wrapped count as negative. */
static uint64_t next_number(char **rest)
{
	const char *field = strsep(rest, ",");

	return field && *field != '-' ? strtoull(field, NULL, 10) : 0;
}

static int read_line(struct reader *reader, const char *key, char *rest)
{
	struct coverage_item item = {0};

	if (!strcmp(key, "SF")) {
		reader->function_count = reader->functions_counted = 0;
		return coverage_open_file(reader->coverage, NULL, rest, &reader->file);
	}
	if (!reader->file)
		return 0;
	if (!strcmp(key, "DA")) {
		item.line = next_number(&rest);
		item.count = next_number(&rest);
		return coverage_add(reader->file, COVERAGE_LINE, item);
	}
	if (!strcmp(key, "BRDA")) {
		item.line = next_number(&rest);
		item.block = next_number(&rest);
		item.branch = next_number(&rest);
		item.reached = rest && strcmp(rest, "-") != 0;
		item.count = next_number(&rest);
		return coverage_add(reader->file, COVERAGE_BRANCH, item);
	}
	if (!strcmp(key, "FN")) {
		if (ARRAY_RESERVE(reader->function_lines, reader->function_capacity,
				  reader->function_count + 1) < 0)
			return -ENOMEM;
		reader->function_lines[reader->function_count++] = next_number(&rest);
	} else if (!strcmp(key, "FNDA") && reader->functions_counted < reader->function_count) {
		item.line = reader->function_lines[reader->functions_counted++];
		item.count = next_number(&rest);
		item.name = rest ? (char *)demangle_strip_file(rest) : "";
		return coverage_add(reader->file, COVERAGE_FUNCTION, item);
	}
	return 0;
}

int lcov_read(struct coverage *coverage, char *text, struct error *error)
{
	_cleanup_(reader_deinit) struct reader reader = {.coverage = coverage};

	for (char *line; (line = strsep(&text, "\n"));) {
		const char *key = strsep(&line, ":");

		if (line && read_line(&reader, key, line) < 0)
			return error_no_memory(error);
	}
	return 0;
}

/* The format has no way to quote a line break. */
static void write_name(const char *name, FILE *out)
{
	for (; *name; name++)
		putc(*name == '\n' || *name == '\r' ? '?' : *name, out);
	putc('\n', out);
}

static void write_functions(const struct coverage_list *list, FILE *out)
{
	size_t hit = 0;

	for (size_t i = 0; i < list->count; i++) {
		fprintf(out, "FN:%" PRIu32 ",", list->items[i].line);
		write_name(list->items[i].name, out);
	}
	for (size_t i = 0; i < list->count; i++) {
		fprintf(out, "FNDA:%" PRIu64 ",", list->items[i].count);
		write_name(list->items[i].name, out);
		hit += list->items[i].count != 0;
	}
	fprintf(out, "FNF:%zu\nFNH:%zu\n", list->count, hit);
}

/* Where both toolchains have branches on a line, GCC's block comes after LLVM's. */
static void write_branches(const struct coverage_list *list, FILE *out)
{
	uint32_t next_block = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct coverage_item *item = &list->items[i];

		if (i && item[-1].line != item->line)
			next_block = 0;
		if (!item->from_gcc)
			next_block = item->block + 1;
		fprintf(out, "BRDA:%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",", item->line,
			item->from_gcc ? next_block : item->block, item->branch);
		if (item->reached)
			fprintf(out, "%" PRIu64 "\n", item->count);
		else
			fputs("-\n", out);
	}
}

void lcov_write_file(const struct coverage_file *file, FILE *out)
{
	const struct coverage_list *lines = &file->lists[COVERAGE_LINE];
	const struct coverage_ratio *ratios = file->ratios;

	fputs("SF:", out);
	write_name(file->path, out);
	write_functions(&file->lists[COVERAGE_FUNCTION], out);
	write_branches(&file->lists[COVERAGE_BRANCH], out);
	fprintf(out, "BRF:%" PRIu64 "\nBRH:%" PRIu64 "\n", ratios[COVERAGE_BRANCH].total,
		ratios[COVERAGE_BRANCH].hit);
	for (size_t i = 0; i < lines->count; i++)
		fprintf(out, "DA:%" PRIu32 ",%" PRIu64 "\n", lines->items[i].line,
			lines->items[i].count);
	fprintf(out, "LF:%" PRIu64 "\nLH:%" PRIu64 "\nend_of_record\n", ratios[COVERAGE_LINE].total,
		ratios[COVERAGE_LINE].hit);
}

bool lcov_write(const void *coverage, FILE *out)
{
	const struct coverage_file *file = ((const struct coverage *)coverage)->files;

	for (; file; file = file->hh.next)
		lcov_write_file(file, out);
	return true;
}
