#include "report/export/markdown_changes.h"

#include <inttypes.h>

#include "report/export/markdown_table.h"
#include "report/file_table.h"

#define MAX_UNMEASURED 10
#define MAX_RANGES 20 /* in one cell */

static void write_ranges(const struct line_ranges *ranges, FILE *out)
{
	for (size_t i = 0; i < MIN(ranges->count, MAX_RANGES); i++) {
		fprintf(out, "%s%" PRIu32, i ? ", " : "", ranges->items[i].first);
		if (ranges->items[i].last != ranges->items[i].first)
			fprintf(out, "-%" PRIu32, ranges->items[i].last);
	}
	if (ranges->count > MAX_RANGES)
		fprintf(out, " and %zu more", ranges->count - MAX_RANGES);
}

static bool write_changed_file(const void *context, const struct markdown_row *row, FILE *out)
{
	const struct coverage *covered = context;
	const struct coverage_file *file = row->item;
	struct line_ranges uncovered = {0};

	fputs("| ", out);

	bool ok = markdown_name(row->path, true, out) &&
		  changes_list_uncovered(file, &uncovered) == 0;

	fputs(" |", out);
	markdown_ratio_cells(file->ratios, file_table_kinds(covered), out);
	fputc(' ', out);
	write_ranges(&uncovered, out);
	fputs(" |\n", out);
	free(uncovered.items);
	return ok;
}

static bool write_unmeasured(const struct export_input *input, FILE *out)
{
	const struct diff_coverage *diff = input->changes->diff;

	if (!diff->unmeasured_count)
		return true;
	fputs("\n**Not measured**, because no program of the run has them: ", out);
	for (size_t i = 0; i < MIN(diff->unmeasured_count, MAX_UNMEASURED); i++) {
		fputs(i ? ", " : "", out);
		if (!markdown_name(patch_file_path(diff->unmeasured[i]), false, out))
			return false;
	}
	if (diff->unmeasured_count > MAX_UNMEASURED)
		fprintf(out, " and %zu more", diff->unmeasured_count - MAX_UNMEASURED);
	fputs(".\n", out);
	return true;
}

bool markdown_write_diff(const struct export_input *input, FILE *out)
{
	const struct coverage *covered = &input->changes->diff->covered;

	if (input->changes->diff->is_unverified)
		fputs("\n> **A changed source may not be the version that ran**, so its lines may "
		      "be off.\n",
		      out);
	if (covered->files) {
		markdown_head(file_table_kinds(covered), "Changed lines that never ran", out);
		if (!markdown_print_files(input, covered, write_changed_file, out))
			return false;
	}
	return write_unmeasured(input, out);
}

static void write_before_and_after(struct coverage_ratio before, struct coverage_ratio after,
				   FILE *out)
{
	fputc(' ', out);
	markdown_ratio(before, out);
	fputs(" | ", out);
	markdown_ratio(after, out);
	fputs(" |", out);
}

static void write_totals(const struct base_comparison *base, FILE *out)
{
	fputs("\n| | Before | After | Change |\n|---|--:|--:|--:|\n", out);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		struct coverage_ratio before = base->before[kind], after = base->after[kind];

		if (!before.total && !after.total)
			continue;
		fprintf(out, "| %s |", FILE_TABLE_TITLES[kind]);
		write_before_and_after(before, after, out);
		if (before.total && after.total)
			fprintf(out, " %+.2f |\n",
				100.0 * after.hit / after.total -
					100.0 * before.hit / before.total);
		else
			fputs(" - |\n", out);
	}
}

static bool write_compared_file(const void *context _unused_, const struct markdown_row *row,
				FILE *out)
{
	const struct file_comparison *file = row->item;

	fputs("| ", out);
	if (!markdown_name(row->path, true, out))
		return false;
	fputs(" |", out);
	write_before_and_after(file->before[COVERAGE_LINE], file->after[COVERAGE_LINE], out);
	if (file->is_unmatched) {
		fputs(" unknown | unknown |\n", out);
		return true;
	}
	fputc(' ', out);
	write_ranges(&file->lost, out);
	fputs(" | ", out);
	write_ranges(&file->gained, out);
	fputs(" |\n", out);
	return true;
}

bool markdown_write_base(const struct export_input *input, FILE *out)
{
	const struct base_comparison *base = input->changes->base;
	_cleanup_free_ struct markdown_row *items = calloc(base->file_count + 1, sizeof(*items));
	struct markdown_rows rows = {items, base->file_count, NULL, write_compared_file};

	if (!items)
		return false;
	fprintf(out, "\n#### Against the base: %" PRIu64 " line%s lost, %" PRIu64 " gained\n",
		base->lost, base->lost == 1 ? "" : "s", base->gained);
	if (!base->is_complete)
		fputs("\n> **The base's run is incomplete**, so it may have covered more.\n", out);
	write_totals(base, out);
	if (!base->file_count)
		return true;
	for (size_t i = 0; i < base->file_count; i++) {
		const struct file_comparison *file = &base->files[i];
		/* Any loss matters more than any gain. */
		uint64_t weight = (file->lost.line_count << 32) + file->gained.line_count;

		items[i] = (struct markdown_row){file, export_path(input, file->path), weight};
	}
	fputs("\n| File | Before | After | Lines lost | Lines gained |\n|---|--:|--:|---|---|\n",
	      out);
	return markdown_print_rows(&rows, out);
}
