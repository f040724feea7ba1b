#include "report/listing.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/death_marks.h"
#include "report/demangle.h"
#include "report/html.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* clang-format off */
static const char STYLE[] =
"summary { cursor: pointer } details { margin-bottom: 1em }\n"
"td { font: 13px/1.45 ui-monospace, monospace; padding: 0 .6em; vertical-align: top }\n"
"th { padding: 0 .6em; border-bottom: 1px solid var(--rule); white-space: nowrap }\n"
".n { width: 1%; text-align: right; white-space: nowrap }\n"
".code td.n a { color: var(--dim); text-decoration: none }\n"
".code td:last-child { white-space: pre-wrap; tab-size: 8 }\n"
".ran .count { background: #1f925426 } .missed { background: #d9363622 }\n"
".missed .count { color: var(--poor); font-weight: bold }\n"
"td.fair { font-weight: bold } td[title] { cursor: help }\n"
".death { width: fit-content; margin: .2em 0 .4em; padding: .15em .6em; white-space: normal;\n"
"  font-family: system-ui, sans-serif; border: 1px solid var(--poor); border-radius: 4px }\n"
".death b { color: var(--poor); margin-right: .5em } tr { scroll-margin-top: 30vh }\n"
"mark { background: #d9363644; color: inherit } tr:target { outline: 2px solid var(--bar) }\n";
/* clang-format on */

/* The items of one kind that have not been printed yet. They are in the order of the source. */
struct items {
	const struct coverage_entry *next;
	const struct coverage_entry *end;
};

struct printer {
	FILE *out;
	struct items items[COVERAGE_KINDS];
	/* A stack of the regions that have begun, innermost last. is_unrun() maintains it. */
	const struct coverage_item **open_regions;
	size_t open_count;
	/* The deaths that have not been marked yet. */
	const struct death *deaths;
	size_t death_count;
};

static void print_functions(const struct coverage_file *file, FILE *out)
{
	const struct coverage_list *list = &file->lists[COVERAGE_FUNCTION];

	fputs("<details><summary>Functions</summary>\n"
	      "<table><thead><tr><th class=\"n\">Line<th class=\"n\">Calls<th>Name<tbody>\n",
	      out);
	for (size_t i = 0; i < list->count; i++) {
		const struct coverage_item *item = &list->entries[i].item;
		_cleanup_free_ char *plain = demangle(item->name, true);

		fprintf(out,
			"<tr class=\"%s\"><td class=\"n\"><a href=\"#L%" PRIu32 "\">%" PRIu32
			"</a><td class=\"n count\">%" PRIu64,
			item->count ? "ran" : "missed", item->line, item->line, item->count);
		html_text_between("<td>", plain ? plain : item->name, "\n", out);
	}
	fputs("</table></details>\n", out);
}

/* Takes the items of one line from the front of `items`. */
static struct items take_line(struct items *items, uint32_t line)
{
	while (items->next < items->end && items->next->item.line < line)
		items->next++;

	struct items taken = {items->next, items->next};

	while (taken.end < items->end && taken.end->item.line == line)
		taken.end++;
	items->next = taken.end;
	return taken;
}

static void describe_branch(const struct coverage_item *item, FILE *out)
{
	if (item->column)
		fprintf(out, "column %" PRIu32 ", %s", item->column,
			item->outcome ? "false" : "true");
	else
		fprintf(out, "branch %" PRIu32, item->outcome);
	fprintf(out, ": %" PRIu64, item->count);
}

static void describe_condition(const struct coverage_item *item, FILE *out)
{
	if (item->column)
		fprintf(out, "column %" PRIu32, item->column);
	else
		fprintf(out, "condition %" PRIu32, item->ordinal);
	fputs(item->count ? ": decided the result" : ": never shown to decide the result", out);
}

/* Prints a cell such as "3/4", for items hit out of all items. Its tooltip describes each item. */
static void print_share(struct items items, void (*describe)(const struct coverage_item *, FILE *),
			FILE *out)
{
	size_t total = items.end - items.next, hit = 0;

	if (!total) {
		fputs("<td>", out);
		return;
	}
	fputs("<td title=\"", out);
	for (const struct coverage_entry *entry = items.next; entry < items.end; entry++) {
		if (entry > items.next)
			putc('\n', out);
		describe(&entry->item, out);
		hit += entry->item.count != 0;
	}
	fprintf(out, "\" class=\"n %s\">%zu/%zu", hit == total ? "dim" : "fair", hit, total);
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
static bool is_unrun(struct printer *printer, uint32_t line, uint32_t column)
{
	struct items *regions = &printer->items[COVERAGE_REGION];

	for (; regions->next < regions->end; regions->next++) {
		const struct coverage_item *region = &regions->next->item;

		if (!is_at_or_before(region->line, region->column, line, column))
			break;
		printer->open_regions[printer->open_count++] = region;
	}
	for (; printer->open_count; printer->open_count--) {
		const struct coverage_item *region = printer->open_regions[printer->open_count - 1];

		if (!is_at_or_before(region->end_line, region->end_column, line, column))
			return !region->count;
	}
	return false;
}

/* Prints the character at `text`, and returns its size. What is not UTF-8 is taken for Latin-1. */
static size_t print_character(const char *text, FILE *out)
{
	unsigned char first = *text;
	char character[5] = "";

	if (first < 0x80) {
		if (first == '<' || first == '>' || first == '&')
			fprintf(out, "&#%d;", first);
		else
			putc_unlocked(first < ' ' && first != '\t' ? ' ' : first, out);
		return 1;
	}

	size_t size = 2 + (first >= 0xe0) + (first >= 0xf0);

	strncat(character, text, size);
	text_make_utf8(character);
	if (first >= 0xc0 && !strncmp(character, text, size)) {
		fputs(character, out);
		return size;
	}
	fprintf(out, "&#%d;", first);
	return 1;
}

/* On a line that ran, marks the stretches that did not. */
static void print_code(struct printer *printer, uint32_t line, const char *text, size_t size,
		       bool has_run)
{
	bool is_marked = false;
	size_t at = 0;

	/* A byte order mark is not shown, but compilers count its bytes as columns. */
	if (line == 1 && text_starts_with(text, BYTE_ORDER_MARK))
		at = strlen(BYTE_ORDER_MARK);
	while (at < size) {
		bool should_mark = has_run && is_unrun(printer, line, at + 1);

		if (should_mark != is_marked)
			fputs(should_mark ? "<mark>" : "</mark>", printer->out);
		is_marked = should_mark;
		at += print_character(text + at, printer->out);
	}
	fputs(is_marked ? "</mark>" : "", printer->out);
}

static void print_deaths(struct printer *printer, uint32_t line)
{
	while (printer->death_count && death_line(printer->deaths) <= line) {
		death_marks_print_mark(printer->deaths++, printer->out);
		printer->death_count--;
	}
}

static void print_line(struct printer *printer, const struct coverage_file *file, uint32_t line,
		       const char *text, size_t size)
{
	struct items counted = take_line(&printer->items[COVERAGE_LINE], line);
	bool is_code = counted.next < counted.end;
	uint64_t count = is_code ? counted.next->item.count : 0;
	FILE *out = printer->out;

	fprintf(out, "<tr id=\"L%" PRIu32 "\"", line);
	if (is_code)
		fprintf(out, " class=\"%s\"", count ? "ran" : "missed");
	fprintf(out, "><td class=\"n\"><a href=\"#L%" PRIu32 "\">%" PRIu32 "</a>", line, line);
	print_share(take_line(&printer->items[COVERAGE_BRANCH], line), describe_branch, out);
	if (file->ratios[COVERAGE_CONDITION].total)
		print_share(take_line(&printer->items[COVERAGE_CONDITION], line),
			    describe_condition, out);
	fputs("<td class=\"n count\">", out);
	if (is_code)
		fprintf(out, "%" PRIu64, count);
	fputs("<td>", out);
	print_code(printer, line, text, size, count != 0);
	print_deaths(printer, line);
	fputs("</tr>\n", out);
}

/*
 * Returns the length of the line at `text`, and sets *next to the start of the following line.
 * Compilers end a line at LF, at CR LF, and at CR alone.
 */
static size_t measure_line(const char *text, const char *end, const char **next)
{
	const char *at = text;

	while (at < end && *at != '\n' && *at != '\r')
		at++;
	*next = at + (at < end);
	if (*next < end && *at == '\r' && **next == '\n')
		++*next;
	return at - text;
}

static void print_lines(struct printer *printer, const struct listing *listing)
{
	const char *text = (const char *)listing->source->data, *end = text + listing->source->size;

	fprintf(printer->out,
		"<table class=\"code\"><thead><tr><th class=\"n\">Line<th class=\"n\">Branches%s"
		"<th class=\"n\">Count<th>Source<tbody>\n",
		listing->file->ratios[COVERAGE_CONDITION].total ? "<th class=\"n\">MC/DC" : "");
	for (uint32_t line = 1; text < end; line++) {
		const char *next;
		size_t size = measure_line(text, end, &next);

		print_line(printer, listing->file, line, text, size);
		text = next;
	}
	fputs("</table>\n", printer->out);
}

static bool has_counts_past_the_end(const struct listing *listing)
{
	const struct coverage_list *lines = &listing->file->lists[COVERAGE_LINE];
	const char *text = (const char *)listing->source->data, *end = text + listing->source->size;
	size_t line_count = 0;

	for (; text < end; line_count++)
		measure_line(text, end, &text);
	return lines->entries[lines->count - 1].item.line > line_count;
}

bool listing_print(const void *context, FILE *out)
{
	const struct listing *listing = context;
	const struct coverage_file *file = listing->file;
	_cleanup_free_ const struct coverage_item **open_regions =
		calloc(file->lists[COVERAGE_REGION].count + 1, sizeof(*open_regions));
	struct printer printer = {
		.out = out,
		.open_regions = open_regions,
		.deaths = listing->deaths,
		.death_count = listing->death_count,
	};

	if (!open_regions)
		return false;
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		const struct coverage_list *list = &file->lists[kind];

		if (list->count)
			printer.items[kind] =
				(struct items){list->entries, list->entries + list->count};
	}
	html_begin(basename(file->path), STYLE, out);
	fprintf(out, "<p><a href=\"%s\">All files</a>\n", listing->front_url);
	html_text_between("<h1>", basename(file->path), "</h1>\n", out);
	html_text_between("<p class=\"dim\">", file->path, "\n", out);
	html_totals(file->ratios, out);
	if (has_counts_past_the_end(listing))
		fputs("<div class=\"finding loss\">This file is shorter than the one that was "
		      "compiled, so the counts may be beside the wrong lines.</div>\n",
		      out);
	death_marks_print_links(listing->deaths, listing->death_count, out);
	print_functions(file, out);
	print_lines(&printer, listing);
	html_end(out);
	return true;
}
