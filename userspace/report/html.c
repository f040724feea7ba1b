#include "report/html.h"

#include <ctype.h>
#include <inttypes.h>

#include "report/file_table.h"

#define GOOD_PERMILLE 900
#define FAIR_PERMILLE 750

/* clang-format off */
static const char HEAD[] =
"<!DOCTYPE html>\n"
"<html lang=\"en\">\n"
"<meta charset=\"utf-8\">\n"
"<meta http-equiv=\"Content-Security-Policy\" "
"content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n";

static const char STYLE[] =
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
".label { background: var(--rule); border-radius: 3px; padding: 0 .3em }\n"
".wide { overflow: auto }\n"
"table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
"th { text-align: left; font-weight: normal }\n";
/* clang-format on */

void html_begin(const char *title, const char *style, FILE *out)
{
	fprintf(out, "%s<title>", HEAD);
	html_text(title, out);
	fprintf(out, "</title>\n<style>\n%s%s</style>\n", STYLE, style);
}

void html_end(FILE *out)
{
	fputs("<p><p><small>Made by profkeep " PROFKEEP_VERSION ".</small>\n</html>\n", out);
}

void html_text(const char *text, FILE *out)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (strchr("<>&\"'", *at))
			fprintf(out, "&#%d;", *at);
		else
			putc(*at < ' ' ? '?' : *at, out);
	}
}

void html_text_between(const char *before, const char *text, const char *after, FILE *out)
{
	if (!text)
		return;
	/* <bdi> keeps right-to-left text from reordering what is around it. */
	fprintf(out, "%s<bdi>", before);
	html_text(text, out);
	fprintf(out, "</bdi>%s", after);
}

void html_url_path(const char *path, FILE *out)
{
	for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
		if ((isascii(*at) && isalnum(*at)) || strchr("/._-", *at))
			putc(*at, out);
		else
			fprintf(out, "%%%02X", *at);
	}
}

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
	const char *grade = "poor";

	if (permille >= GOOD_PERMILLE)
		grade = "good";
	else if (permille >= FAIR_PERMILLE)
		grade = "fair";
	fprintf(out, "<span class=\"meter %s\"><i style=\"width:%.1f%%\"></i></span>", grade,
		permille / 10.0);
}

void html_ratio_cell(struct coverage_ratio ratio, FILE *out)
{
	fputs("<td class=\"ratio\">", out);
	print_count(ratio, out);
	print_percent(ratio, out);
	print_meter(ratio, out);
}

void html_totals(const struct coverage_ratio *ratios, FILE *out)
{
	fputs("<div class=\"totals\">\n", out);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		if (kind >= COVERAGE_COMMON_KINDS && !ratios[kind].total)
			continue;
		fprintf(out, "<div><div class=\"dim\">%s</div>", FILE_TABLE_TITLES[kind]);
		print_percent(ratios[kind], out);
		print_count(ratios[kind], out);
		print_meter(ratios[kind], out);
		fputs("</div>\n", out);
	}
	fputs("</div>\n", out);
}
