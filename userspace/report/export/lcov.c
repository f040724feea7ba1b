#include "report/export/lcov.h"

#include <inttypes.h>

/* The format has no way to quote a line break. */
static void write_name(const char *name, FILE *out)
{
	for (; *name; name++)
		putc_unlocked(*name == '\n' || *name == '\r' ? '?' : *name, out);
}

/* lcov takes a name for one function, so a later function of that name gets its line added. */
static void write_function_name(const struct coverage_entry *function, FILE *out)
{
	write_name(function->item.name, out);
	if (function->repeats_name)
		fprintf(out, "@%" PRIu32, function->item.line);
	putc_unlocked('\n', out);
}

/* A large project has millions of numbers, and fprintf() would take most of the report's time. */
static void write_number(uint64_t number, char after, FILE *out)
{
	char text[24], *end = text + sizeof(text), *start = end;

	*--start = after;
	do {
		*--start = '0' + number % 10;
		number /= 10;
	} while (number);
	fwrite_unlocked(start, 1, end - start, out);
}

static void write_functions(const struct coverage_list *list, FILE *out)
{
	size_t hit = 0;

	for (size_t i = 0; i < list->count; i++) {
		fputs_unlocked("FN:", out);
		write_number(list->entries[i].item.line, ',', out);
		write_function_name(&list->entries[i], out);
	}
	for (size_t i = 0; i < list->count; i++) {
		fputs_unlocked("FNDA:", out);
		write_number(list->entries[i].item.count, ',', out);
		write_function_name(&list->entries[i], out);
		hit += list->entries[i].item.count != 0;
	}
	fprintf(out, "FNF:%zu\nFNH:%zu\n", list->count, hit);
}

/*
 * Writes "BRDA:line,block,branch,count" for each branch. Each condition on a line gets its own
 * block number. Branch numbers start at 0 on each line, and again for each toolchain on that line.
 * The count is "-" when the condition was never evaluated.
 */
static void write_branches(const struct coverage_list *list, FILE *out)
{
	uint64_t block = 0, branch = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct coverage_entry *entry = &list->entries[i];

		if (!i || entry[-1].item.line != entry->item.line) {
			block = branch = 0;
		} else {
			block += !coverage_is_same_condition(entry - 1, entry);
			branch = entry[-1].toolchain == entry->toolchain ? branch + 1 : 0;
		}
		fputs_unlocked("BRDA:", out);
		write_number(entry->item.line, ',', out);
		write_number(block, ',', out);
		write_number(branch, ',', out);
		if (entry->item.reached)
			write_number(entry->item.count, '\n', out);
		else
			fputs_unlocked("-\n", out);
	}
}

static void write_lines(const struct coverage_list *list, FILE *out)
{
	for (size_t i = 0; i < list->count; i++) {
		fputs_unlocked("DA:", out);
		write_number(list->entries[i].item.line, ',', out);
		write_number(list->entries[i].item.count, '\n', out);
	}
}

static void write_file(const struct coverage_file *file, const char *path, FILE *out)
{
	const struct coverage_ratio *ratios = file->ratios;

	fputs("SF:", out);
	write_name(path, out);
	putc_unlocked('\n', out);
	write_functions(&file->lists[COVERAGE_FUNCTION], out);
	write_branches(&file->lists[COVERAGE_BRANCH], out);
	fprintf(out, "BRF:%" PRIu64 "\nBRH:%" PRIu64 "\n", ratios[COVERAGE_BRANCH].total,
		ratios[COVERAGE_BRANCH].hit);
	write_lines(&file->lists[COVERAGE_LINE], out);
	fprintf(out, "LF:%" PRIu64 "\nLH:%" PRIu64 "\nend_of_record\n", ratios[COVERAGE_LINE].total,
		ratios[COVERAGE_LINE].hit);
}

bool lcov_write(const void *export_input, FILE *out)
{
	const struct export_input *input = export_input;
	bool is_relative = input->options->lcov_is_relative;

	for (const struct coverage_file *file = input->coverage->files; file; file = file->hh.next)
		write_file(file, is_relative ? export_path(input, file->path) : file->path, out);
	return true;
}
