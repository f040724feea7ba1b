#include "report/change/summary.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/file_table.h"
#include "report/project_root.h"

#define MAX_NAME_COLUMNS 60

/* The path from the root if it lies there, safe to print and to free(); or NULL. */
static char *show_path(const struct summary *summary, const char *path)
{
	const char *relative = project_root_relative(summary->root, path);
	char *shown = strdup(relative ? relative : path);

	if (shown)
		text_make_printable(shown);
	return shown;
}

/* One range on each line, in the form that editors follow and `who` takes. */
static bool print_ranges(const struct summary *summary, const char *path,
			 const struct line_ranges *ranges, FILE *out)
{
	_cleanup_free_ char *shown = show_path(summary, path);

	for (size_t i = 0; shown && i < ranges->count; i++) {
		fprintf(out, "  %s:%" PRIu32, shown, ranges->items[i].first);
		if (ranges->items[i].last != ranges->items[i].first)
			fprintf(out, "-%" PRIu32, ranges->items[i].last);
		putc('\n', out);
	}
	return shown;
}

static bool print_diff(const struct summary *summary, FILE *out)
{
	const struct diff_coverage *diff = summary->changes->diff;
	struct coverage_ratio lines = diff->covered.ratios[COVERAGE_LINE];

	if (!lines.total) {
		fputs(diff->unmeasured_count ? "No changed line was measured.\n"
					     : "The change has no executable lines.\n",
		      out);
		return true;
	}

	bool ok = file_table_print(&diff->covered, out);

	fputs(lines.hit == lines.total ? "\nEvery changed line that was measured ran.\n"
				       : "\nChanged lines that never ran:\n",
	      out);
	for (const struct coverage_file *file = diff->covered.files; ok && file;
	     file = file->hh.next) {
		struct line_ranges uncovered;

		ok = changes_list_uncovered(file, &uncovered) == 0 &&
		     print_ranges(summary, file->path, &uncovered, out);
		free(uncovered.items);
	}
	return ok;
}

static void print_ratio(struct coverage_ratio ratio, FILE *out)
{
	unsigned permille = coverage_permille(ratio);
	char counts[48];

	snprintf(counts, sizeof(counts), "%" PRIu64 "/%" PRIu64, ratio.hit, ratio.total);
	if (ratio.total)
		fprintf(out, " %13s %3u.%u%%", counts, permille / 10, permille % 10);
	else
		fprintf(out, " %20s", "-");
}

static void print_ratios(struct coverage_ratio before, struct coverage_ratio after, FILE *out)
{
	print_ratio(before, out);
	print_ratio(after, out);
	if (before.total && after.total)
		fprintf(out, " %+8.2f",
			100.0 * after.hit / after.total - 100.0 * before.hit / before.total);
	else
		fprintf(out, " %8s", "-");
}

static bool print_compared_file(const struct summary *summary, const struct file_comparison *file,
				int width, FILE *out)
{
	bool is_renamed = file->base_path && strcmp(file->base_path, file->path) != 0;
	_cleanup_free_ char *shown = show_path(summary, file->path);
	_cleanup_free_ char *old = show_path(summary, is_renamed ? file->base_path : "");

	if (!shown || !old)
		return false;
	fprintf(out, "%-*s", width, shown);
	print_ratios(file->before[COVERAGE_LINE], file->after[COVERAGE_LINE], out);
	if (file->is_unmatched)
		fprintf(out, " %7s %7s", "?", "?");
	else
		fprintf(out, " %7" PRIu64 " %7" PRIu64, file->gained.line_count,
			file->lost.line_count);
	fprintf(out, "%s%s\n", is_renamed ? "  was " : "", old);
	return true;
}

static bool print_comparison(const struct summary *summary, FILE *out)
{
	static const char title[] = "Against the base";
	const struct base_comparison *base = summary->changes->base;
	int width = strlen(title);

	for (size_t i = 0; i < base->file_count; i++) {
		_cleanup_free_ char *shown = show_path(summary, base->files[i].path);

		width = MAX(width, shown ? (int)MIN(strlen(shown), MAX_NAME_COLUMNS) : 0);
	}
	fprintf(out, "\n%-*s %20s %20s %8s %7s %7s\n", width, title, "Before", "After", "Change",
		"Gained", "Lost");
	for (size_t i = 0; i < base->file_count; i++)
		if (!print_compared_file(summary, &base->files[i], width, out))
			return false;
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		if (!base->before[kind].total && !base->after[kind].total)
			continue;
		fprintf(out, "%-*s", width, FILE_TABLE_TITLES[kind]);
		print_ratios(base->before[kind], base->after[kind], out);
		if (kind == COVERAGE_LINE)
			fprintf(out, " %7" PRIu64 " %7" PRIu64, base->gained, base->lost);
		putc('\n', out);
	}
	return true;
}

static bool print_base(const struct summary *summary, FILE *out)
{
	const struct base_comparison *base = summary->changes->base;
	bool ok = print_comparison(summary, out);

	if (base->added.total || base->removed.total)
		fprintf(out,
			"\nNew lines: %" PRIu64 ", of which %" PRIu64
			" ran. Removed lines: %" PRIu64 ", of which %" PRIu64 " had run.\n",
			base->added.total, base->added.hit, base->removed.total, base->removed.hit);
	if (base->lost)
		fputs("\nLost lines, which only the base ran:\n", out);
	for (size_t i = 0; ok && i < base->file_count; i++)
		ok = print_ranges(summary, base->files[i].path, &base->files[i].lost, out);
	if (base->gained)
		fputs("\nGained lines, which the base did not run:\n", out);
	for (size_t i = 0; ok && i < base->file_count; i++)
		ok = print_ranges(summary, base->files[i].path, &base->files[i].gained, out);
	return ok;
}

bool summary_print_text(const struct summary *summary, FILE *out)
{
	bool ok = summary->changes->diff ? print_diff(summary, out)
					 : file_table_print(summary->whole, out);

	return ok && (!summary->changes->base || print_base(summary, out));
}
