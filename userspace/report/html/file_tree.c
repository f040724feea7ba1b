/*
 * The files are sorted by path, so those of a folder lie together. Each row has its whole path, and
 * follows its folder's row. From that, assets/tree_model.js builds the tree.
 */
#include "report/html/file_tree.h"

#include <inttypes.h>

#include "report/file_table.h"
#include "report/html/markup.h"

struct tree {
	const struct site *site;
	FILE *out;
	/* A stack of the lengths of the paths of the folders around the current row. */
	size_t *folders;
	size_t depth;
};

static void print_ratios(const struct tree *tree, const struct coverage_ratio *ratios)
{
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		if (html_shows_kind(tree->site->coverage->ratios, kind))
			html_ratio_cell(ratios[kind], tree->out);
		if (kind == COVERAGE_LINE)
			fprintf(tree->out, "<td>%" PRIu64, ratios[kind].total - ratios[kind].hit);
	}
	putc('\n', tree->out);
}

/* Starts a row with the folders above it, which the tree hides. Returns the rest of `path`. */
static const char *begin_row(const struct tree *tree, const char *path, bool is_folder)
{
	size_t start = tree->site->prefix, end = tree->folders[tree->depth];

	fprintf(tree->out, "<tr%s><th scope=\"row\">", is_folder ? " class=\"folder\"" : "");
	html_part_between("<span>", path + start, end - start, "</span>", tree->out);
	return path + end;
}

/* The length of the longest folder's path, with its slash, that both paths begin with. */
static size_t measure_common_folder(const char *a, const char *b)
{
	size_t length = 0;

	for (size_t i = 0; a[i] && a[i] == b[i]; i++)
		if (a[i] == '/')
			length = i + 1;
	return length;
}

/*
 * Prints the next folder on the way to `first`, which is the first file in it, and enters it. A
 * folder that holds nothing but another shares a row with that one.
 */
static void enter_folder(struct tree *tree, const struct coverage_file *first)
{
	const char *name = begin_row(tree, first->path, true);
	size_t length = strchr(name, '/') + 1 - first->path;
	struct coverage_ratio sums[COVERAGE_KINDS] = {0};
	const struct coverage_file *last = first;

	for (const struct coverage_file *file = first;
	     file && !strncmp(file->path, first->path, length); file = file->hh.next) {
		for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
			sums[kind].hit += file->ratios[kind].hit;
			sums[kind].total += file->ratios[kind].total;
		}
		last = file;
	}
	length = measure_common_folder(first->path, last->path);
	html_part_between("<b>", name, first->path + length - name, "</b>", tree->out);
	print_ratios(tree, sums);
	tree->folders[++tree->depth] = length;
}

static void print_file(const struct tree *tree, const struct coverage_file *file)
{
	const char *name = begin_row(tree, file->path, false);

	if (file->has_page) {
		fputs("<a href=\"", tree->out);
		site_print_source_url(file, tree->out);
		html_text_between("\">", name, "</a>", tree->out);
	} else {
		html_text_between("<i title=\"This source has no page\">", name, "</i>", tree->out);
	}
	print_ratios(tree, file->ratios);
}

static void print_head(const struct coverage *coverage, FILE *out)
{
	fputs("<section id=\"files\"><div id=\"tree-bar\"></div>\n"
	      "<table id=\"tree\" aria-label=\"Files\"><thead><tr><th>Name",
	      out);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		if (html_shows_kind(coverage->ratios, kind))
			fprintf(out, "<th class=\"ratio\">%s", FILE_TABLE_TITLES[kind]);
		if (kind == COVERAGE_LINE)
			fputs("<th>Uncovered", out);
	}
	fputs("<tbody>\n", out);
}

bool file_tree_print(const struct site *site, FILE *out)
{
	const struct coverage_file *file, *previous = NULL;
	size_t longest = 0;

	for (file = site->coverage->files; file; file = file->hh.next)
		longest = MAX(longest, strlen(file->path));

	_cleanup_free_ size_t *folders = calloc(longest + 1, sizeof(*folders));
	struct tree tree = {site, out, folders, 0};

	if (!folders)
		return false;
	folders[0] = site->prefix;
	print_head(site->coverage, out);
	for (file = site->coverage->files; file; previous = file, file = file->hh.next) {
		size_t shared = previous ? measure_common_folder(previous->path, file->path) : 0;

		while (tree.depth && folders[tree.depth] > shared)
			tree.depth--;
		while (strchr(file->path + folders[tree.depth], '/'))
			enter_folder(&tree, file);
		print_file(&tree, file);
	}
	fputs("</table></section>\n", out);
	return true;
}
