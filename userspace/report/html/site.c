#include "report/html/site.h"

#include <errno.h>
#include <inttypes.h>

#include "base/outfile.h"
#include "base/text.h"
#include "report/html/markup.h"

static const char *const PAGE_CLASSES[] = {
	[SITE_FRONT] = "front", [SITE_CHANGES] = "changes", [SITE_SOURCE] = "source"};

bool site_has_changes(const struct site *site)
{
	return site->changes->diff || site->changes->base;
}

const struct file_comparison *site_find_comparison(const struct site *site, const char *path)
{
	const struct base_comparison *base = site->changes->base;

	for (size_t i = 0; base && i < base->file_count; i++)
		if (!strcmp(base->files[i].path, path))
			return &base->files[i];
	return NULL;
}

static void print_head(const struct site *site, const struct site_page *page, FILE *out)
{
	/* Browsers disagree on whether 'self' covers the neighbours of a page at a file: URL. */
	fputs(SITE_PAGE_START "script-src 'self' file:; style-src 'self' file:; "
			      "base-uri 'none'; form-action 'none'\">\n"
			      "<meta name=\"viewport\" content=\"width=device-width\">\n<title>",
	      out);
	html_text(page->title, out);
	fputs(" &middot; ", out);
	html_text(site->project, out);
	fprintf(out,
		"</title>\n<link rel=\"stylesheet\" href=\"%s" SITE_ASSETS_FOLDER
		"/report.css?%" PRIx64 "\">\n"
		"<script src=\"%s" SITE_ASSETS_FOLDER "/report.js?%" PRIx64 "\"></script>\n",
		page->top, site->stamp, page->top, site->stamp);
}

static void print_tab(const struct site_page *page, const char *url, const char *name,
		      bool is_current, FILE *out)
{
	fprintf(out, "<a href=\"%s%s\"%s>%s</a>", page->top, url,
		is_current ? " aria-current=\"page\"" : "", name);
}

/* Each page says so if its counts are not all there are, since a link can lead straight to it. */
static void print_caveats(const struct site *site, const struct site_page *page, FILE *out)
{
	bool is_complete = true;

	for (size_t i = 0; i < site->dirs->count; i++)
		is_complete &= run_dir_flag(&site->dirs->items[i], "complete");
	if (!is_complete)
		fprintf(out,
			"<a class=\"caveat\" href=\"%s" SITE_FRONT_PAGE
			"#findings\">Incomplete run</a>",
			page->top);
	if (site->chosen_labels->count) {
		fprintf(out, "<a class=\"caveat\" href=\"%s" SITE_FRONT_PAGE "\">Only ", page->top);
		html_plural(site->chosen_labels->count, "test", out);
		fputs("</a>", out);
	}
}

void site_begin_page(const struct site *site, const struct site_page *page, FILE *out)
{
	bool is_front = page->kind == SITE_FRONT;

	print_head(site, page, out);
	fprintf(out,
		"<body class=\"%s\">\n<header><a class=\"skip\" href=\"#content\">Skip to "
		"content</a>",
		PAGE_CLASSES[page->kind]);
	html_text_between("<b>", site->project, "</b>\n<nav aria-label=\"Report\">", out);
	print_tab(page, SITE_FRONT_PAGE, "Files", is_front, out);
	if (site_has_changes(site))
		print_tab(page, SITE_CHANGES_PAGE, "Changes", page->kind == SITE_CHANGES, out);
	print_tab(page, is_front ? "#processes" : SITE_FRONT_PAGE "#processes", "Processes", false,
		  out);
	/* The header stays in sight, and so names the source once its heading has scrolled away. */
	if (page->kind == SITE_SOURCE)
		html_text_between("<a href=\"#content\" aria-current=\"page\"><span>", page->title,
				  "</span></a>", out);
	fputs("</nav>", out);
	print_caveats(site, page, out);
	fputs("<div id=\"tools\"></div></header>\n<div class=\"columns\">", out);
	/* The scripts fill this in. */
	if (site->tests->count)
		fputs("<aside id=\"tests\" aria-label=\"Tests\"></aside>", out);
	fputs("<main id=\"content\" tabindex=\"-1\">\n", out);
}

void site_end_page(FILE *out)
{
	fputs("<footer>Made by profkeep " PROFKEEP_VERSION ".</footer>\n</main></div>\n</html>\n",
	      out);
}

void site_print_source_url(const struct coverage_file *file, FILE *out)
{
	fputs(SITE_SOURCES_FOLDER, out);
	html_url_path(file->path, out);
	fputs(SITE_SOURCE_SUFFIX, out);
}

const char *site_short_path(const struct site *site, const char *path)
{
	if (site->prefix && strncmp(path, site->coverage->files->path, site->prefix) == 0)
		return path + site->prefix;
	return path;
}

int site_write(const struct site *site, const char *name,
	       bool (*print)(const void *context, FILE *out), const void *context,
	       struct error *error)
{
	_cleanup_free_ char *path = text_format("%s/%s", site->folder, name);

	return path ? outfile_print(path, print, context, error) : error_no_memory(error);
}
