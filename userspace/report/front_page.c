#include "report/front_page.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "report/death_marks.h"
#include "report/file_table.h"
#include "report/html.h"
#include "report/outfile.h"
#include "report/source_pages.h"
#include "report/timeline.h"

/* clang-format off */
static const char STYLE[] =
".long { max-height: 65vh } thead th { position: sticky; top: 0; background: Canvas }\n"
"table { min-width: 56em; table-layout: fixed }\n"
"th, td { padding: .2em .5em; border-bottom: 1px solid var(--rule); white-space: nowrap;\n"
"  overflow: hidden; text-overflow: ellipsis }\n"
"tbody tr:hover { background: #8881 } td.name { font-family: monospace; font-size: 13px }\n"
".files td.name { white-space: normal } .ratio { width: 16em; text-align: right }\n"
".ratio b { display: inline-block; width: 4.4em; margin-right: .5em; font-weight: normal }\n"
"th.name { width: 34% } .end { width: 7em } .number { width: 4.2em; text-align: right }\n"
".deaths td.name { white-space: normal } .deaths td { vertical-align: baseline }\n"
".many { width: 5em; text-align: right; padding-right: 1.5em }\n"
".axis { display: flex } .axis span { flex: 1; text-align: right; font-size: .85em }\n"
".lane { position: relative; height: 12px; background: linear-gradient(to left,\n"
"  var(--rule) 1px, transparent 1px) 0 0 / 25% 100% }\n"
".lane i { position: absolute; height: 100%; min-width: 2px; background: var(--bar);\n"
"  opacity: .8 }\n"
".failed { --bar: var(--fair) } .killed { --bar: var(--poor) } .running { --bar: var(--dim) }\n"
".failed .end, .killed .end { color: var(--bar); font-weight: bold }\n"
".killed .lane i { opacity: 1 }\n"
".killed .lane i::after { content: '\\d7'; position: absolute; right: -7px; width: 14px;\n"
"  font: bold 15px/11px sans-serif; text-align: center; color: CanvasText }\n";
/* clang-format on */

static void print_labels(const struct word_list *labels, FILE *out)
{
	if (labels->count)
		fputs("<p>Only the counts of", out);
	for (size_t i = 0; i < labels->count; i++)
		html_text_between(" <span class=\"label\">", labels->items[i], "</span>", out);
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

static void print_file(const struct coverage_file *file, size_t prefix, FILE *out)
{
	fputs("<tr><td class=\"name\">", out);
	if (file->has_page) {
		fputs("<a href=\"" SOURCE_PAGES_FOLDER, out);
		html_url_path(file->path, out);
		fputs(SOURCE_PAGES_SUFFIX "\">", out);
	}
	html_text_between("", file->path + prefix, file->has_page ? "</a>" : "", out);
	for (int kind = 0; kind < COVERAGE_COMMON_KINDS; kind++)
		html_ratio_cell(file->ratios[kind], out);
	putc('\n', out);
}

static bool print_files(const struct front_page *page, FILE *out)
{
	const struct coverage_file *file = page->coverage->files;
	size_t prefix = coverage_common_prefix(page->coverage);
	_cleanup_free_ char *root = prefix ? strndup(file->path, prefix) : NULL;

	fputs("<h2>Files</h2>\n", out);
	html_text_between("<p class=\"dim\">In ", root, "\n", out);
	fputs("<div class=\"wide long\"><table class=\"files\"><thead><tr><th>File", out);
	for (int kind = 0; kind < COVERAGE_COMMON_KINDS; kind++)
		fprintf(out, "<th class=\"ratio\">%s", FILE_TABLE_TITLES[kind]);
	fputs("<tbody>\n", out);
	for (; file; file = file->hh.next)
		print_file(file, prefix, out);
	fputs("</table></div>\n", out);
	return root || !prefix;
}

static bool print_run(const struct run_dir *dir, const struct processes *processes, FILE *out)
{
	size_t killed = 0;

	for (size_t i = 0; i < processes->count; i++)
		killed += processes->items[i].outcome == OUTCOME_KILLED ||
			  processes->items[i].outcome == OUTCOME_OOM;
	html_text_between("<h2>Processes of ", dir->name, "</h2>\n", out);
	fprintf(out, "<p class=\"dim\">%zu in all, %zu killed by a signal (marked &times;).\n",
		processes->count, killed);
	return timeline_print(processes, out);
}

static bool print_page(const void *context, FILE *out)
{
	const struct front_page *page = context;
	const struct run_dirs *dirs = page->dirs;

	html_begin("Coverage report", STYLE, out);
	fputs("<h1>Coverage report</h1>\n", out);
	print_labels(page->labels, out);
	html_totals(page->coverage->ratios, out);
	print_findings(dirs, out);
	if (!death_marks_print_table(page->deaths, page->coverage, out) || !print_files(page, out))
		return false;
	for (size_t i = 0; i < dirs->count; i++)
		if (!print_run(&dirs->items[i], &page->runs[i], out))
			return false;
	html_end(out);
	return true;
}

int front_page_write(const struct front_page *page, struct error *error)
{
	_cleanup_free_ char *path = text_format("%s/index.html", page->folder);

	return path ? outfile_print(path, print_page, page, error) : error_no_memory(error);
}
