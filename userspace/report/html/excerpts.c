#include "report/html/excerpts.h"

#include <errno.h>

#include "report/html/code_table.h"
#include "report/html/markup.h"

#define MAX_ROWS 20000
#define CONTEXT_LINES 2

/* One file's section, while it is printed. */
struct excerpt {
	struct source_text source; /* empty if it cannot be read */
	struct code_table table;
};

static void excerpt_deinit(struct excerpt *excerpt)
{
	source_text_deinit(&excerpt->source);
}

static void print_heading(const struct excerpts *excerpts, const struct coverage_file *file,
			  const char *id, size_t index)
{
	const char *path = site_short_path(excerpts->site, file->path);
	FILE *out = excerpts->out;

	fprintf(out, "<section class=\"excerpt\" id=\"%s%zu\"><h3>", id, index);
	if (file->has_page) {
		fputs("<a href=\"", out);
		site_print_source_url(file, out);
		html_text_between("\">", path, "</a>", out);
	} else {
		html_text_between("<span>", path, "</span>", out);
	}
}

/* Ends the heading. Returns 1 if rows are to follow, 0 if the section is over, or -ENOMEM. */
static int begin_rows(const struct excerpts *excerpts, const struct coverage_file *file,
		      struct excerpt *excerpt)
{
	fputs("</h3>\n", excerpts->out);
	if (excerpts->row_count >= MAX_ROWS) {
		fputs("<p class=\"dim\">This page is full. The file's own page marks these lines."
		      "</section>\n",
		      excerpts->out);
		return 0;
	}
	if (source_text_init(&excerpt->source, file->path) == -ENOMEM)
		return -ENOMEM;
	excerpt->table = (struct code_table){
		.out = excerpts->out,
		.site = excerpts->site,
		.file = file,
		.sets = excerpts->sets,
		.is_excerpt = true,
	};
	return code_table_begin(&excerpt->table) ? 1 : -ENOMEM;
}

static void end_rows(struct excerpts *excerpts, struct excerpt *excerpt)
{
	excerpts->row_count += excerpt->table.row_count;
	code_table_end(&excerpt->table);
	fputs("</section>\n", excerpts->out);
}

/* Only the source's own text has styles. `fallback` stands in where the source lacks the line. */
static void print_line(struct excerpt *excerpt, uint32_t number, const char *fallback,
		       bool is_context)
{
	struct source_line line = {fallback, strlen(fallback), NULL, 1};

	if (number && number <= excerpt->source.line_count)
		line = source_text_line(&excerpt->source, number);
	code_table_print_line(&excerpt->table, number, &line, is_context);
}

bool excerpts_print_patch(struct excerpts *excerpts, const struct coverage_file *file,
			  const struct patch_file *patch, size_t index)
{
	_cleanup_(excerpt_deinit) struct excerpt excerpt = {0};
	const char *old_path = patch->paths[SIDE_OLD];

	print_heading(excerpts, file, EXCERPTS_PATCH_ID, index);
	if (!old_path)
		fputs(" <small>new</small>", excerpts->out);
	else if (strcmp(old_path, patch_file_path(patch)) != 0)
		html_text_between(patch->is_copy ? " <small>copied from " : " <small>renamed from ",
				  old_path, "</small>", excerpts->out);

	int r = begin_rows(excerpts, file, &excerpt);

	if (r <= 0)
		return r == 0;
	for (size_t i = 0; i < patch->hunk_count; i++) {
		const struct patch_hunk *hunk = &patch->hunks[i];

		if (i)
			code_table_print_gap(&excerpt.table);
		for (const struct patch_line *line = hunk->lines; line < hunk->lines + hunk->count;
		     line++) {
			if (line->kind == PATCH_REMOVED)
				code_table_print_removed(&excerpt.table, line->text);
			else
				print_line(&excerpt, line->numbers[SIDE_NEW], line->text,
					   line->kind == PATCH_CONTEXT);
		}
	}
	end_rows(excerpts, &excerpt);
	return true;
}

static bool has_flipped(const struct file_comparison *comparison, uint32_t line)
{
	return line_ranges_has(&comparison->gained, line) ||
	       line_ranges_has(&comparison->lost, line);
}

static bool is_near_a_flip(const struct file_comparison *comparison, uint32_t line)
{
	for (uint32_t near = line - MIN(line, CONTEXT_LINES); near <= line + CONTEXT_LINES; near++)
		if (has_flipped(comparison, near))
			return true;
	return false;
}

bool excerpts_print_comparison(struct excerpts *excerpts, const struct coverage_file *file,
			       const struct file_comparison *comparison, size_t index)
{
	_cleanup_(excerpt_deinit) struct excerpt excerpt = {0};
	uint32_t previous = 0;

	print_heading(excerpts, file, EXCERPTS_COMPARISON_ID, index);

	int r = begin_rows(excerpts, file, &excerpt);

	if (r <= 0)
		return r == 0;
	for (uint32_t line = 1; line <= excerpt.source.line_count; line++) {
		if (!is_near_a_flip(comparison, line))
			continue;
		if (previous && previous + 1 < line)
			code_table_print_gap(&excerpt.table);
		print_line(&excerpt, line, "", !has_flipped(comparison, line));
		previous = line;
	}
	end_rows(excerpts, &excerpt);
	return true;
}
