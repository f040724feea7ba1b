#include "report/front_page.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "report/file_table.h"
#include "report/markup.h"
#include "report/outfile.h"
#include "report/source_pages.h"
#include "report/timeline.h"

#define GOOD_PERMILLE 900
#define FAIR_PERMILLE 750

static const char HEAD[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"style-src 'unsafe-inline'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<title>Coverage report</title>\n<style>\n"
	":root { color-scheme: light dark; --dim: #6b7280; --rule: #8883; --good: #1f9254;\n"
	"  --fair: #c47f00; --poor: #d93636; --bar: #4c7fd1 }\n"
	"@media (prefers-color-scheme: dark) { :root { --dim: #9ca3af; --poor: #f26d6d } }\n"
	"body { font: 14px/1.5 system-ui, sans-serif; max-width: 1200px; margin: 2em auto;\n"
	"  padding: 0 1em; overflow-wrap: anywhere }\n"
	"h1 { margin: 0; font-size: 1.7em } h2 { margin: 1.8em 0 .2em; font-size: 1.2em }\n"
	"p { margin: .2em 0 .6em } small, th, .dim { color: var(--dim) }\n"
	".totals { display: flex; flex-wrap: wrap; gap: 1em; margin: 1.2em 0 }\n"
	".totals > div { flex: 1 1 12em; border: 1px solid var(--rule); border-radius: 6px;\n"
	"  padding: .7em 1em }\n"
	".totals b { font-size: 2em; margin-right: .3em } .totals .meter { width: 100% }\n"
	".meter { display: inline-block; width: 5em; height: 6px; background: var(--rule);\n"
	"  vertical-align: middle }\n"
	".meter i { display: block; height: 100%; background: currentColor }\n"
	".good { color: var(--good) } .fair { color: var(--fair) } .poor { color: var(--poor) }\n"
	".finding { border-left: 4px solid var(--rule); padding: .4em 1em; margin: .6em 0;\n"
	"  background: #8881 }\n"
	".loss { border-color: var(--poor) } .whole { border-color: var(--good) }\n"
	".wide { overflow: auto } .long { max-height: 65vh }\n"
	"thead th { position: sticky; top: 0; background: Canvas }\n"
	"table { width: 100%; min-width: 56em; border-collapse: collapse; table-layout: fixed }\n"
	"th { text-align: left; font-weight: normal }\n"
	"th, td { padding: .2em .5em; border-bottom: 1px solid var(--rule); white-space: nowrap;\n"
	"  overflow: hidden; text-overflow: ellipsis; font-variant-numeric: tabular-nums }\n"
	"tbody tr:hover { background: #8881 } td.name { font-family: monospace; font-size: 13px }\n"
	".files td.name { white-space: normal } .ratio { width: 16em; text-align: right }\n"
	".ratio b { display: inline-block; width: 4.4em; margin-right: .5em; font-weight: normal "
	"}\n"
	"th.name { width: 34% } .end { width: 7em } .number { width: 4.2em; text-align: right }\n"
	".label { background: var(--rule); border-radius: 3px; padding: 0 .3em }\n"
	".axis { display: flex } .axis span { flex: 1; text-align: right; font-size: .85em }\n"
	".lane { position: relative; height: 12px; background: linear-gradient(to left,\n"
	"  var(--rule) 1px, transparent 1px) 0 0 / 25% 100% }\n"
	".lane i { position: absolute; height: 100%; min-width: 2px; background: var(--bar);\n"
	"  opacity: .8 }\n"
	".failed { --bar: var(--fair) } .killed { --bar: var(--poor) } .running { --bar: "
	"var(--dim) }\n"
	".failed .end, .killed .end { color: var(--bar); font-weight: bold }\n"
	".killed .lane i { opacity: 1 }\n"
	".killed .lane i::after { content: '\\d7'; position: absolute; right: -7px; width: 14px;\n"
	"  font: bold 15px/11px sans-serif; text-align: center; color: CanvasText }\n"
	"</style>\n<h1>Coverage report</h1>\n";

struct page {
	const struct front_page *options;
	const struct processes *runs; /* one for each directory */
};

static void print_percent(struct coverage_ratio ratio, FILE *out)
{
	unsigned permille = coverage_permille(ratio);

	if (ratio.total)
		fprintf(out, "<b>%u.%u%%</b>", permille / 10, permille % 10);
	else
		fputs("<b>&ndash;</b>", out);
}

static void print_count(struct coverage_ratio ratio, FILE *out)
{
	fprintf(out, "<small>%" PRIu64 "/%" PRIu64 "</small>", ratio.hit, ratio.total);
}

static void print_meter(struct coverage_ratio ratio, FILE *out)
{
	unsigned permille = coverage_permille(ratio);
	const char *grade = permille >= FAIR_PERMILLE ? "fair" : "poor";

	fprintf(out, "<span class=\"meter %s\"><i style=\"width:%.1f%%\"></i></span>",
		permille >= GOOD_PERMILLE ? "good" : grade, permille / 10.0);
}

static void print_totals(const struct front_page *page, FILE *out)
{
	for (size_t i = 0; i < page->labels->count; i++) {
		fputs(i ? " <bdi class=\"label\">" : "<p>Only the counts of <bdi class=\"label\">",
		      out);
		markup_text(page->labels->items[i], out);
		fputs("</bdi>", out);
	}
	fputs("<div class=\"totals\">\n", out);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		fprintf(out, "<div><div class=\"dim\">%s</div>", FILE_TABLE_TITLES[kind]);
		print_percent(page->coverage->ratios[kind], out);
		print_count(page->coverage->ratios[kind], out);
		print_meter(page->coverage->ratios[kind], out);
		fputs("</div>\n", out);
	}
	fputs("</div>\n", out);
}

static void print_between(const char *before, const char *text, const char *after, FILE *out)
{
	if (!text)
		return;
	fprintf(out, "%s<bdi>", before);
	markup_text(text, out);
	fprintf(out, "</bdi>%s", after);
}

static void print_finding(const struct run_dir *dir, json_object *finding, bool is_loss, FILE *out)
{
	fputs(is_loss ? "<div class=\"finding loss\"><b>Counts were lost</b>"
		      : "<div class=\"finding\"><b>Note</b>",
	      out);
	print_between(" in ", dir->name, "", out);
	print_between(" <small>(", json_get_text(finding, "cause"), ")</small>", out);
	fputs("<br>", out);
	print_between("", json_get_text(finding, "module"), ": ", out);
	print_between("", json_get_text(finding, "detail"), "", out);
	if (json_get_u64(finding, "count") > 1)
		fprintf(out, " (%" PRIu64 " times)", json_get_u64(finding, "count"));
	JSON_FOR_EACH(process, finding, "processes") {
		print_between(process_at ? ", " : "<br>Processes: ",
			      json_get_text(process, "name") ?: "", "", out);
		fprintf(out, " (%" PRIu64 ")", json_get_u64(process, "pid"));
	}
	print_between("<br>Fix: ", json_get_text(finding, "fix"), "", out);
	fputs("</div>\n", out);
}

static void print_findings(const struct run_dirs *dirs, FILE *out)
{
	bool complete = true;

	for (const struct run_dir *dir = dirs->items; dir < dirs->items + dirs->count; dir++) {
		bool explained = !run_dir_unfinished(dir) && json_get_length(dir->json, "losses");

		complete &= run_dir_flag(dir, "complete");
		if (!run_dir_flag(dir, "complete") && !explained) {
			print_between("<div class=\"finding loss\"><b>Incomplete</b>: ", dir->name,
				      ": ", out);
			fprintf(out, "%s.</div>\n", run_dir_unfinished(dir) ?: "run.json says so");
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

static void print_file(const struct front_page *page, const struct coverage_file *file,
		       size_t prefix, FILE *out)
{
	bool linked = page->has_sources && source_pages_has(file);

	fputs("<tr><td class=\"name\">", out);
	if (linked) {
		fputs("<a href=\"" SOURCE_PAGES_FOLDER, out);
		markup_path(file->path, out);
		fputs(SOURCE_PAGES_SUFFIX "\">", out);
	}
	print_between("", file->path + prefix, linked ? "</a>" : "", out);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		fputs("<td class=\"ratio\">", out);
		print_count(file->ratios[kind], out);
		print_percent(file->ratios[kind], out);
		print_meter(file->ratios[kind], out);
	}
	putc('\n', out);
}

static bool print_files(const struct front_page *page, FILE *out)
{
	const struct coverage_file *file = page->coverage->files;
	size_t prefix = coverage_common_prefix(page->coverage);
	_cleanup_free_ char *root = prefix ? strndup(file->path, prefix) : NULL;

	fputs("<h2>Files</h2>\n", out);
	print_between("<p class=\"dim\">In ", root, "\n", out);
	fputs("<div class=\"wide long\"><table class=\"files\"><thead><tr><th>File", out);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++)
		fprintf(out, "<th class=\"ratio\">%s", FILE_TABLE_TITLES[kind]);
	fputs("<tbody>\n", out);
	for (; file; file = file->hh.next)
		print_file(page, file, prefix, out);
	fputs("</table></div>\n", out);
	return root || !prefix;
}

static bool print_run(const struct run_dir *dir, const struct processes *processes, FILE *out)
{
	size_t killed = 0;

	for (size_t i = 0; i < processes->count; i++)
		killed += processes->items[i].outcome == OUTCOME_KILLED ||
			  processes->items[i].outcome == OUTCOME_OOM;
	print_between("<h2>Processes of ", dir->name, "</h2>\n", out);
	fprintf(out, "<p class=\"dim\">%zu in all, %zu killed by a signal (marked &times;).\n",
		processes->count, killed);
	return timeline_print(processes, out);
}

static bool print_page(const void *context, FILE *out)
{
	const struct page *page = context;
	const struct run_dirs *dirs = page->options->dirs;

	fputs(HEAD, out);
	print_totals(page->options, out);
	print_findings(dirs, out);
	if (!print_files(page->options, out))
		return false;
	for (size_t i = 0; i < dirs->count; i++)
		if (!print_run(&dirs->items[i], &page->runs[i], out))
			return false;
	fputs("<p><p><small>Made by profkeep " PROFKEEP_VERSION ".</small>\n</html>\n", out);
	return true;
}

int front_page_write(const struct front_page *page, struct error *error)
{
	_cleanup_free_ char *path = text_format("%s/index.html", page->folder);
	_cleanup_free_ struct processes *runs = calloc(page->dirs->count, sizeof(*runs));
	int r = 0;

	if (!path || !runs)
		return error_no_memory(error);
	for (size_t i = 0; r == 0 && i < page->dirs->count; i++)
		r = processes_init(&runs[i], &page->dirs->items[i], error)
			    ?: processes_demangle(&runs[i], error);
	r = r ?: outfile_print(path, print_page, &(struct page){page, runs}, error);
	for (size_t i = 0; i < page->dirs->count; i++)
		processes_deinit(&runs[i]);
	return r;
}
