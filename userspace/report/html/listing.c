#include "report/html/listing.h"

#include <inttypes.h>

#include "base/path.h"
#include "report/demangle.h"
#include "report/html/code_table.h"
#include "report/html/death_marks.h"
#include "report/html/markup.h"

/* Each folder of the path links to a search for it on the front page. */
static void print_heading(const struct listing *listing, FILE *out)
{
	const char *path = site_short_path(listing->site, listing->file->path), *name = path;

	fputs("<h1 title=\"", out);
	html_text(listing->file->path, out);
	fputs("\">", out);
	for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
		if (slash > name) {
			fprintf(out, "<a href=\"%s" SITE_FRONT_PAGE "?folder=", listing->top);
			html_url_text(path, slash + 1 - path, out);
			html_part_between("\">", name, slash - name, "</a>", out);
		}
		fputs("<span>/</span>", out);
	}
	html_text_between("", name, "</h1>\n", out);
}

static void print_totals(const struct listing *listing, FILE *out)
{
	const struct diff_coverage *diff = listing->site->changes->diff;
	const struct coverage_file *file = listing->file, *changed = NULL;
	const struct file_comparison *comparison = site_find_comparison(listing->site, file->path);

	if (diff)
		HASH_FIND_STR(diff->covered.files, file->path, changed);
	fputs("<div class=\"totals\">\n", out);
	if (changed)
		html_ratio_box("Changed lines", changed->ratios[COVERAGE_LINE], NULL, out);
	html_ratio_boxes(file->ratios, comparison ? comparison->before : NULL, out);
	fputs("</div>\n", out);
}

static void print_functions(const struct coverage_file *file, FILE *out)
{
	const struct coverage_list *list = &file->lists[COVERAGE_FUNCTION];

	if (!list->count)
		return;
	fputs("<details class=\"functions\"><summary>Functions</summary>\n<div class=\"scrolls\">"
	      "<table><thead><tr><th class=\"number\">Line<th "
	      "class=\"number\">Calls<th>Name<tbody>\n",
	      out);
	for (size_t i = 0; i < list->count; i++) {
		const struct coverage_item *item = &list->entries[i].item;
		_cleanup_free_ char *plain = demangle(item->name, true);

		fprintf(out,
			"<tr%s><td class=\"number\">%" PRIu32 "<td class=\"number\">%" PRIu64
			"<td><a href=\"#L%" PRIu32 "\">",
			item->count ? "" : " class=\"uncalled\"", item->line, item->count,
			item->line);
		html_text_between("", plain ? plain : item->name, "</a>\n", out);
	}
	fputs("</table></div></details>\n", out);
}

static void print_findings(const struct listing *listing, FILE *out)
{
	const struct coverage_file *file = listing->file;
	const struct coverage_list *lines = &file->lists[COVERAGE_LINE];
	size_t death_count;
	const struct death *deaths =
		death_list_find(listing->site->deaths, file->path, &death_count);

	if (listing->first_edit)
		fprintf(out,
			"<div class=\"finding loss\"><b>This file has been edited since the "
			"run</b>, "
			"so the counts from <a href=\"#L%zu\">line %zu</a> on may be beside the "
			"wrong lines.</div>\n",
			listing->first_edit, listing->first_edit);
	else if (lines->count &&
		 lines->entries[lines->count - 1].item.line > listing->source->line_count)
		fputs("<div class=\"finding loss\">This file is shorter than the one that was "
		      "compiled, so the counts may be beside the wrong lines.</div>\n",
		      out);
	death_marks_print_links(deaths, death_count, out);
	if (file->excluded.count) {
		fputs("<div class=\"finding\">Markers in the source exclude ", out);
		html_plural(file->excluded.count, "line", out);
		fprintf(out,
			" from the totals, starting at <a href=\"#L%" PRIu32 "\">line %" PRIu32
			"</a>.</div>\n",
			file->excluded.entries->item.line, file->excluded.entries->item.line);
	}
}

bool listing_print(const void *context, FILE *out)
{
	const struct listing *listing = context;
	const struct site *site = listing->site;
	_cleanup_(page_sets_deinit) struct page_sets sets = {0};
	struct code_table table = {.out = out, .site = site, .file = listing->file, .sets = &sets};
	struct site_page page = {SITE_SOURCE, path_base_name(listing->file->path), listing->top};

	site_begin_page(site, &page, out);
	print_heading(listing, out);
	print_totals(listing, out);
	print_findings(listing, out);
	print_functions(listing->file, out);
	fputs("<div id=\"code-bar\"></div>\n", out);
	if (!code_table_begin(&table))
		return false;
	for (uint32_t number = 1; number <= listing->source->line_count; number++) {
		struct source_line line = source_text_line(listing->source, number);

		code_table_print_line(&table, number, &line, false);
	}
	code_table_end(&table);
	if (site->tests->count && !page_sets_print(&sets, site->tests, out))
		return false;
	site_end_page(out);
	return true;
}
