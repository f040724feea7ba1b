/*
 * GitHub refuses a comment of over 65,536 characters. So each of the three tables has a budget, and
 * begins with the files that matter most.
 */
#include "report/export/markdown.h"

#include "report/export/markdown_changes.h"
#include "report/export/markdown_table.h"
#include "report/file_table.h"

#define MAX_UNFOLDED_FILES 20
#define MAX_CAUSES 5

static void write_title(const struct export_input *input, FILE *out)
{
	const struct diff_coverage *diff = input->changes->diff;

	if (diff && diff->covered.files) {
		fputs("### Coverage of the changed lines: ", out);
		markdown_ratio(diff->covered.ratios[COVERAGE_LINE], out);
	} else if (diff) {
		fputs("### Coverage of the changed lines: none of them is measured code", out);
	} else {
		fputs("### Line coverage: ", out);
		markdown_ratio(input->coverage->ratios[COVERAGE_LINE], out);
	}
	fputc('\n', out);
}

/* The first few different reasons for which runs are incomplete. */
struct causes {
	const char *items[MAX_CAUSES];
	size_t count;
};

/* Keeps the first in alphabetical order, so that the order of the runs does not matter. */
static void add_cause(struct causes *causes, const char *cause)
{
	size_t at = 0;

	while (cause && at < causes->count && strcmp(causes->items[at], cause) < 0)
		at++;
	if (!cause || at == MAX_CAUSES ||
	    (at < causes->count && strcmp(causes->items[at], cause) == 0))
		return;
	causes->count = MIN(causes->count + 1, MAX_CAUSES);
	for (size_t i = causes->count - 1; i > at; i--)
		causes->items[i] = causes->items[i - 1];
	causes->items[at] = cause;
}

static bool write_incompleteness(const struct run_dirs *dirs, FILE *out)
{
	struct causes causes = {0};
	bool is_complete = true;

	for (size_t i = 0; i < dirs->count; i++) {
		const struct run_dir *dir = &dirs->items[i];

		is_complete &= run_dir_flag(dir, "complete");
		JSON_FOR_EACH(loss, dir->json, "losses")
			add_cause(&causes, json_get_text(loss, "cause"));
	}
	if (is_complete)
		return true;
	fputs("\n> **The run is incomplete**, so code that ran may show as missed", out);
	for (size_t i = 0; i < causes.count; i++) {
		fputs(i ? ", " : ": ", out);
		if (!markdown_name(causes.items[i], false, out))
			return false;
	}
	fputs(".\n", out);
	return true;
}

static bool write_labels(const struct word_list *labels, FILE *out)
{
	if (!labels->count)
		return true;
	fputs("\nThis counts only what ran under the label ", out);
	if (!markdown_name(labels->items[0], false, out))
		return false;
	if (labels->count > 1)
		fprintf(out, " and %zu more", labels->count - 1);
	fputs(".\n", out);
	return true;
}

static bool write_file(const void *context, const struct markdown_row *row, FILE *out)
{
	const struct coverage_file *file = row->item;

	fputs("| ", out);
	if (!markdown_name(row->path, true, out))
		return false;
	fputs(" |", out);
	markdown_ratio_cells(file->ratios, file_table_kinds(context), out);
	fputc('\n', out);
	return true;
}

/* A long table is folded, and so is one that would hide the answer about a change. */
static bool write_project(const struct export_input *input, FILE *out)
{
	const struct coverage *coverage = input->coverage;
	unsigned count = HASH_COUNT(coverage->files), kinds = file_table_kinds(coverage);
	bool is_folded = count > MAX_UNFOLDED_FILES || input->changes->diff || input->changes->base;

	if (is_folded) {
		fputs("\n<details><summary>The whole project: ", out);
		markdown_ratio(coverage->ratios[COVERAGE_LINE], out);
		fprintf(out, " of the lines, in %u file%s</summary>\n", count,
			count == 1 ? "" : "s");
	}
	markdown_head(kinds, NULL, out);
	fputs("| **Total** |", out);
	markdown_ratio_cells(coverage->ratios, kinds, out);
	fputc('\n', out);
	if (!markdown_print_files(input, coverage, write_file, out))
		return false;
	if (is_folded)
		fputs("\n</details>\n", out);
	return true;
}

bool markdown_write(const void *export_input, FILE *out)
{
	const struct export_input *input = export_input;

	write_title(input, out);
	for (size_t i = 0; i < input->verdict->failure_count; i++)
		fprintf(out, "\n**Failed:** %s.\n", input->verdict->failures[i]);
	return write_incompleteness(input->dirs, out) &&
	       write_labels(&input->options->labels, out) &&
	       (!input->changes->diff || markdown_write_diff(input, out)) &&
	       (!input->changes->base || markdown_write_base(input, out)) &&
	       write_project(input, out);
}
