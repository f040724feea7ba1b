#include "report/html/front_page.h"

#include <inttypes.h>

#include "report/html/death_marks.h"
#include "report/html/file_tree.h"
#include "report/html/markup.h"
#include "report/html/timeline.h"

/* With more runs than this, as from the shards of a CI job, each timeline starts folded. */
#define MAX_OPEN_RUNS 3

static void print_summary(const struct site *site, FILE *out)
{
	const struct word_list *labels = site->chosen_labels;

	fputs("<p class=\"dim\">", out);
	html_plural(HASH_COUNT(site->coverage->files), "file", out);
	if (site->prefix)
		html_part_between(" in ", site->coverage->files->path, site->prefix, "", out);
	if (site->tests->count) {
		fputs(" &middot; ", out);
		html_plural(site->tests->count, "test", out);
	}
	if (site->deaths->count)
		fputs(" &middot; <a href=\"#killed\">where processes were killed</a>", out);
	if (labels->count)
		fputs("<p>Only the counts of", out);
	for (size_t i = 0; i < labels->count; i++)
		html_text_between(" <span class=\"label\">", labels->items[i], "</span>", out);
}

static void print_totals(const struct site *site, FILE *out)
{
	const struct changes *changes = site->changes;

	fputs("<div class=\"totals\">\n", out);
	if (changes->diff)
		html_ratio_box("<a href=\"" SITE_CHANGES_PAGE "\">Changed lines</a>",
			       changes->diff->covered.ratios[COVERAGE_LINE], NULL, out);
	html_ratio_boxes(site->coverage->ratios, changes->base ? changes->base->before : NULL, out);
	fputs("</div>\n", out);
}

static void print_finding(const struct run_dir *dir, json_object *finding, bool is_loss, FILE *out)
{
	if (is_loss)
		fputs("<div class=\"finding loss\"><b>Counts were lost</b>", out);
	else
		fputs("<div class=\"finding\"><b>Note</b>", out);
	html_text_between(" in ", dir->name, "", out);
	html_text_between(" <small>(", json_get_text(finding, "cause"), ")</small>", out);
	fputs("<br>", out);
	html_text_between("", json_get_text(finding, "module"), ": ", out);
	html_text_between("", json_get_text(finding, "detail"), "", out);
	if (json_get_u64(finding, "count") > 1)
		fprintf(out, " (%" PRIu64 " times)", json_get_u64(finding, "count"));
	JSON_FOR_EACH(process, finding, "processes") {
		fputs(process_at ? ", " : "<br>Processes: ", out);
		html_text_between("", json_get_text(process, "name"), "", out);
		fprintf(out, " (%" PRIu64 ")", json_get_u64(process, "pid"));
	}
	html_text_between("<br>Fix: ", json_get_text(finding, "fix"), "", out);
	fputs("</div>\n", out);
}

static void print_findings(const struct run_dirs *dirs, FILE *out)
{
	bool complete = true;

	for (const struct run_dir *dir = dirs->items; dir < dirs->items + dirs->count; dir++) {
		const char *reason = run_dir_unlisted_gap(dir);

		complete &= run_dir_flag(dir, "complete");
		if (reason) {
			html_text_between("<div class=\"finding loss\"><b>Incomplete</b>: ",
					  dir->name, ": ", out);
			fprintf(out, "%s.</div>\n", reason);
		}
		JSON_FOR_EACH(loss, dir->json, "losses")
			print_finding(dir, loss, true, out);
	}
	if (complete)
		fputs("<div class=\"finding whole\"><b>Complete</b>: no counts were lost.</div>\n",
		      out);
	for (const struct run_dir *dir = dirs->items; dir < dirs->items + dirs->count; dir++)
		JSON_FOR_EACH(note, dir->json, "notes")
			print_finding(dir, note, false, out);
}

static bool print_runs(const struct site *site, FILE *out)
{
	const struct run_dirs *dirs = site->dirs;

	for (size_t i = 0; i < dirs->count; i++) {
		fprintf(out, "<details class=\"run\"%s>",
			dirs->count > MAX_OPEN_RUNS ? "" : " open");
		html_text_between("<summary><h2>Processes of ", dirs->items[i].name,
				  "</h2></summary>\n", out);
		if (!timeline_print(&site->runs[i], out))
			return false;
		fputs("</details>\n", out);
	}
	return true;
}

bool front_page_print(const void *context, FILE *out)
{
	const struct site *site = context;

	site_begin_page(site, &(struct site_page){SITE_FRONT, "Coverage report", ""}, out);
	fputs("<h1>Coverage report</h1>\n", out);
	print_summary(site, out);
	print_totals(site, out);
	fputs("<div id=\"findings\">\n", out);
	print_findings(site->dirs, out);
	html_text_between("<div class=\"finding loss\"><b>No tests are shown</b>: ",
			  site->why_no_tests, "</div>\n", out);
	fputs("</div>\n", out);
	if (!file_tree_print(site, out))
		return false;
	fputs("<section id=\"processes\">\n", out);
	if (!death_marks_print_table(site, out) || !print_runs(site, out))
		return false;
	fputs("</section>\n", out);
	site_end_page(out);
	return true;
}
