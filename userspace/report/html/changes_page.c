#include "report/html/changes_page.h"

#include <inttypes.h>

#include "report/html/excerpts.h"
#include "report/html/markup.h"

static const struct coverage_file *find_file(const struct coverage *coverage, const char *path)
{
	const struct coverage_file *file = NULL;

	if (path)
		HASH_FIND_STR(coverage->files, path, file);
	return file;
}

/* The report's file for a changed one, if the diff has lines of it to show. */
static const struct coverage_file *shown_file(const struct site *site,
					      const struct patch_file *patch)
{
	return patch->hunk_count ? find_file(site->coverage, patch->source) : NULL;
}

static void print_unmeasured(const struct diff_coverage *diff, FILE *out)
{
	if (!diff->unmeasured_count)
		return;
	fputs("<div class=\"finding loss\"><b>Not measured</b>: no program of the run has these "
	      "sources, so their changed lines are not counted.<ul>",
	      out);
	for (size_t i = 0; i < diff->unmeasured_count; i++)
		html_text_between("<li>", patch_file_path(diff->unmeasured[i]), "", out);
	fputs("</ul></div>\n", out);
}

static void print_changed_files(const struct site *site, FILE *out)
{
	const struct diff_coverage *diff = site->changes->diff;

	fputs("<div class=\"scrolls\"><table class=\"summary\"><thead><tr><th>File"
	      "<th class=\"ratio\">Changed lines<th class=\"number\">Uncovered"
	      "<th class=\"ratio\">Their branches<tbody>\n",
	      out);
	for (size_t i = 0; i < diff->patch.file_count; i++) {
		static const struct coverage_ratio none[COVERAGE_KINDS];
		const struct coverage_file *file = shown_file(site, &diff->patch.files[i]);

		if (!file)
			continue;

		const struct coverage_file *covered = find_file(&diff->covered, file->path);
		const struct coverage_ratio *ratios = covered ? covered->ratios : none;

		fprintf(out, "<tr><td class=\"name\"><a href=\"#" EXCERPTS_PATCH_ID "%zu\">", i);
		html_text_between("", site_short_path(site, file->path), "</a>", out);
		html_ratio_cell(ratios[COVERAGE_LINE], out);
		fprintf(out, "<td class=\"number\">%" PRIu64,
			ratios[COVERAGE_LINE].total - ratios[COVERAGE_LINE].hit);
		html_ratio_cell(ratios[COVERAGE_BRANCH], out);
		putc('\n', out);
	}
	fputs("</table></div>\n", out);
}

static void print_other_files(const struct site *site, size_t count, FILE *out)
{
	const struct patch *patch = &site->changes->diff->patch;

	fputs("<details class=\"others\"><summary>", out);
	html_plural(count, "changed file", out);
	fputs(" with no counts to show</summary><ul>", out);
	for (const struct patch_file *file = patch->files; file < patch->files + patch->file_count;
	     file++)
		if (!shown_file(site, file))
			html_text_between("<li>", patch_file_path(file),
					  file->paths[SIDE_NEW] ? "" : " <small>deleted</small>",
					  out);
	fputs("</ul></details>\n", out);
}

static void print_diff_summary(const struct site *site, FILE *out)
{
	const struct diff_coverage *diff = site->changes->diff;
	size_t shown = 0;

	for (size_t i = 0; i < diff->patch.file_count; i++)
		shown += shown_file(site, &diff->patch.files[i]) != NULL;
	html_text_between("<h2>Added and changed lines <span class=\"label\">", diff->name,
			  "</span></h2>\n", out);
	if (diff->covered.files) {
		fputs("<div class=\"totals\">\n", out);
		html_ratio_boxes(diff->covered.ratios, NULL, out);
		fputs("</div>\n", out);
	} else {
		fputs("<div class=\"finding\">No added or changed line has a count.</div>\n", out);
	}
	print_unmeasured(diff, out);
	if (shown)
		print_changed_files(site, out);
	if (shown < diff->patch.file_count)
		print_other_files(site, diff->patch.file_count - shown, out);
}

/* The report's file for a comparison, if lines of it were gained or lost and can be shown. */
static const struct coverage_file *flipped_file(const struct site *site,
						const struct file_comparison *comparison)
{
	const struct coverage_file *file = find_file(site->coverage, comparison->path);

	return file && file->has_page && (comparison->gained.count || comparison->lost.count)
		       ? file
		       : NULL;
}

static void print_flips(uint64_t count, const char *class, const char *sign, FILE *out)
{
	if (count)
		fprintf(out, "<td class=\"number %s\">%s%" PRIu64, class, sign, count);
	else
		fputs("<td class=\"number dim\">0", out);
}

/* A file can also differ in its branches alone, which the table has no column for. */
static bool has_other_lines(const struct file_comparison *file)
{
	struct coverage_ratio before = file->before[COVERAGE_LINE],
			      after = file->after[COVERAGE_LINE];

	return file->gained.count || file->lost.count || file->is_unmatched ||
	       before.hit != after.hit || before.total != after.total;
}

static void print_comparison(const struct site *site, size_t index, FILE *out)
{
	const struct file_comparison *file = &site->changes->base->files[index];
	const char *path = site_short_path(site, file->path);

	if (!has_other_lines(file))
		return;
	fputs("<tr><td class=\"name\">", out);
	if (flipped_file(site, file)) {
		fprintf(out, "<a href=\"#" EXCERPTS_COMPARISON_ID "%zu\">", index);
		html_text_between("", path, "</a>", out);
	} else {
		html_text_between("", path, "", out);
	}
	if (!file->base_path)
		fputs(" <small>new</small>", out);
	else if (!find_file(site->coverage, file->path))
		fputs(" <small>gone</small>", out);
	html_ratio_cell(file->before[COVERAGE_LINE], out);
	html_ratio_cell(file->after[COVERAGE_LINE], out);
	if (file->is_unmatched) {
		fputs("<td colspan=\"2\" class=\"number dim\">lines cannot be matched\n", out);
		return;
	}
	print_flips(file->gained.line_count, "gain", "+", out);
	print_flips(file->lost.line_count, "drop", "&minus;", out);
	putc('\n', out);
}

static void print_base_summary(const struct site *site, FILE *out)
{
	const struct base_comparison *base = site->changes->base;
	bool has_rows = false;

	html_text_between("<h2>Against the base <span class=\"label\">", base->name,
			  "</span></h2>\n<div class=\"totals\">\n", out);
	html_ratio_boxes(base->after, base->before, out);
	fputs("</div>\n", out);
	if (!base->is_complete)
		fputs("<div class=\"finding loss\"><b>The base's run is incomplete</b>, so it may "
		      "lack lines that show as gained.</div>\n",
		      out);
	fputs("<p><b class=\"gain\">&#9650; ", out);
	html_plural(base->gained, "line", out);
	fputs(" gained</b> and <b class=\"drop\">&#9660; ", out);
	html_plural(base->lost, "line", out);
	fputs(" lost</b>, of those that the base has too.\n", out);
	if (base->added.total)
		fprintf(out, "Of the new lines, %" PRIu64 " of %" PRIu64 " ran.\n", base->added.hit,
			base->added.total);
	for (size_t i = 0; i < base->file_count; i++)
		has_rows |= has_other_lines(&base->files[i]);
	if (!has_rows)
		return;
	fputs("<div class=\"scrolls\"><table class=\"summary\"><thead><tr><th>File"
	      "<th class=\"ratio\">Base<th class=\"ratio\">Now<th class=\"number\">Gained"
	      "<th class=\"number\">Lost<tbody>\n",
	      out);
	for (size_t i = 0; i < base->file_count; i++)
		print_comparison(site, i, out);
	fputs("</table></div>\n", out);
}

static bool print_patches(struct excerpts *excerpts)
{
	const struct patch *patch = &excerpts->site->changes->diff->patch;

	for (size_t i = 0; i < patch->file_count; i++) {
		const struct coverage_file *file = shown_file(excerpts->site, &patch->files[i]);

		if (file && !excerpts_print_patch(excerpts, file, &patch->files[i], i))
			return false;
	}
	return true;
}

/* Prints the files that lost lines, or the others. The first matter more, and the page may fill. */
static bool print_comparisons(struct excerpts *excerpts, bool with_losses)
{
	const struct base_comparison *base = excerpts->site->changes->base;

	for (size_t i = 0; i < base->file_count; i++) {
		const struct file_comparison *comparison = &base->files[i];
		const struct coverage_file *file = flipped_file(excerpts->site, comparison);

		if (file && (comparison->lost.count != 0) == with_losses &&
		    !excerpts_print_comparison(excerpts, file, comparison, i))
			return false;
	}
	return true;
}

bool changes_page_print(const void *context, FILE *out)
{
	const struct site *site = context;
	_cleanup_(page_sets_deinit) struct page_sets sets = {0};
	struct excerpts excerpts = {.site = site, .out = out, .sets = &sets};

	site_begin_page(site, &(struct site_page){SITE_CHANGES, "Changes", ""}, out);
	fputs("<h1>Changes</h1>\n<div id=\"code-bar\"></div>\n", out);
	if (site->changes->diff) {
		print_diff_summary(site, out);
		if (!print_patches(&excerpts))
			return false;
	}
	if (site->changes->base) {
		print_base_summary(site, out);
		if (!print_comparisons(&excerpts, true) || !print_comparisons(&excerpts, false))
			return false;
	}
	if (site->tests->count && !page_sets_print(&sets, site->tests, out))
		return false;
	site_end_page(out);
	return true;
}
