#include "report/html/code_text.h"

#include "report/html/highlight.h"
#include "report/html/markup.h"

/* The commonest styles get the shortest tags, as they are a good part of a report's size. */
static const struct {
	const char *open, *close;
} TAGS[] = {
	[SYNTAX_PLAIN] = {"", ""},
	[SYNTAX_COMMENT] = {"<i>", "</i>"},
	[SYNTAX_KEYWORD] = {"<b>", "</b>"},
	[SYNTAX_TYPE] = {"<var>", "</var>"},
	[SYNTAX_STRING] = {"<samp>", "</samp>"},
	[SYNTAX_NUMBER] = {"<span>", "</span>"},
	[SYNTAX_DIRECTIVE] = {"<code>", "</code>"},
};

bool code_text_init(struct code_text *text, const struct region_list *regions)
{
	*text = (struct code_text){
		.regions = regions,
		.open = calloc(regions->count + 1, sizeof(*text->open)),
	};
	return text->open != NULL;
}

void code_text_deinit(struct code_text *text)
{
	free(TAKE_PTR(text->open));
}

static bool is_at_or_before(uint32_t line, uint32_t column, uint32_t other_line,
			    uint32_t other_column)
{
	return line < other_line || (line == other_line && column <= other_column);
}

/*
 * Whether the innermost region around a position never ran. Positions must be asked about in rising
 * order, because each call consumes the regions that begin up to its position.
 */
static bool is_unrun(struct code_text *text, uint32_t line, uint32_t column)
{
	for (; text->next < text->regions->count; text->next++) {
		const struct source_region *region = &text->regions->items[text->next];

		if (!is_at_or_before(region->line, region->column, line, column))
			break;
		text->open[text->open_count++] = region;
	}
	for (; text->open_count; text->open_count--) {
		const struct source_region *region = text->open[text->open_count - 1];

		if (!is_at_or_before(region->end_line, region->end_column, line, column))
			return !region->is_hit;
	}
	return false;
}

void code_text_print(struct code_text *text, uint32_t number, const struct source_line *line,
		     bool has_run, FILE *out)
{
	enum syntax_style style = SYNTAX_PLAIN;
	bool is_marked = false;

	for (size_t at = 0; at < line->size;) {
		enum syntax_style next_style = line->styles ? line->styles[at] : SYNTAX_PLAIN;
		bool should_mark = has_run && is_unrun(text, number, line->first_column + at);

		if (next_style != style || should_mark != is_marked) {
			fputs(TAGS[style].close, out);
			if (should_mark != is_marked)
				fputs(should_mark ? "<mark>" : "</mark>", out);
			fputs(TAGS[next_style].open, out);
		}
		style = next_style;
		is_marked = should_mark;
		at += html_character(line->text + at, line->size - at, out);
	}
	fputs(TAGS[style].close, out);
	fputs(is_marked ? "</mark>" : "", out);
}
