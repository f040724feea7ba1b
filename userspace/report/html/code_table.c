#include "report/html/code_table.h"

#include <inttypes.h>

#include "report/html/death_marks.h"
#include "report/html/markup.h"

/* A browser lays out only the <tbody> groups that are in sight. assets/code.css has this too. */
#define ROWS_PER_GROUP 100

/* The entries of one line. */
struct items {
	const struct coverage_entry *first;
	size_t count, hit;
};

static struct items items_at(const struct coverage_list *list, uint32_t line)
{
	struct items items = {0};

	for (size_t at = coverage_list_find(list, line);
	     at < list->count && list->entries[at].item.line == line; at++) {
		if (!items.count++)
			items.first = &list->entries[at];
		items.hit += list->entries[at].item.count != 0;
	}
	return items;
}

static bool has_column(const struct code_table *table, enum coverage_kind kind)
{
	return table->file->ratios[kind].total != 0;
}

/* The class that makes the column of counts wide enough. */
static const char *width_class(const struct coverage_list *lines)
{
	uint64_t highest = 0;

	for (size_t i = 0; i < lines->count; i++)
		highest = MAX(highest, lines->entries[i].item.count);
	if (highest >= 10000000000ULL)
		return " digits-20";
	return highest >= 1000000 ? " digits-10" : "";
}

bool code_table_begin(struct code_table *table)
{
	const struct site *site = table->site;
	const struct coverage_file *file = table->file;

	if (!code_text_init(&table->text, &file->regions))
		return false;
	table->test_sets = line_labels_find(site->tests, file);
	table->patch = changes_find_file(site->changes->diff, file->path);
	table->comparison = site_find_comparison(site, file->path);
	table->deaths = death_list_find(site->deaths, file->path, &table->death_count);
	fprintf(table->out, "<table class=\"code%s\" aria-label=\"",
		width_class(&file->lists[COVERAGE_LINE]));
	html_text(site_short_path(site, file->path), table->out);
	fprintf(table->out, "\"><thead><tr><th>Line%s%s%s<th>Count<th>Source\n",
		site->tests->count ? "<th>Tests" : "",
		has_column(table, COVERAGE_BRANCH) ? "<th>Branches" : "",
		has_column(table, COVERAGE_CONDITION) ? "<th>MC/DC" : "");
	return true;
}

void code_table_end(struct code_table *table)
{
	fputs("</table>\n", table->out);
	code_text_deinit(&table->text);
}

static void begin_row(struct code_table *table)
{
	if (table->row_count++ % ROWS_PER_GROUP == 0)
		fputs("<tbody>", table->out);
	fputs("<tr", table->out);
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
	if (!items.count) {
		fputs("<td>", out);
		return;
	}
	fputs("<td title=\"", out);
	for (size_t i = 0; i < items.count; i++) {
		if (i)
			putc('\n', out);
		describe(&items.first[i].item, out);
	}
	fprintf(out, "\"%s>%zu/%zu", items.hit < items.count ? " class=\"partial\"" : "", items.hit,
		items.count);
}

static bool is_added(struct code_table *table, uint32_t number)
{
	const struct patch_file *patch = table->patch;

	for (; patch && table->patch_at < patch->line_count; table->patch_at++) {
		const struct patch_line *line = &patch->lines[table->patch_at];

		if (line->kind == PATCH_ADDED && line->numbers[SIDE_NEW] >= number)
			return line->numbers[SIDE_NEW] == number;
	}
	return false;
}

/* `counted` is the line's entry, or NULL for a line without code. */
static void print_classes(struct code_table *table, uint32_t number,
			  const struct coverage_entry *counted, bool is_context)
{
	const struct file_comparison *comparison = counted ? table->comparison : NULL;
	const char *classes[4];
	size_t count = 0;

	if (counted)
		classes[count++] = counted->item.count ? "ran" : "missed";
	else if (items_at(&table->file->excluded, number).count)
		classes[count++] = "excluded";
	if (is_added(table, number))
		classes[count++] = "added";
	if (comparison && line_ranges_has(&comparison->gained, number))
		classes[count++] = "gained";
	else if (comparison && line_ranges_has(&comparison->lost, number))
		classes[count++] = "lost";
	if (is_context)
		classes[count++] = "context";
	for (size_t i = 0; i < count; i++)
		fprintf(table->out, "%s%s%s", i ? " " : " class=\"", classes[i],
			i + 1 == count ? "\"" : "");
}

static void print_number(const struct code_table *table, uint32_t number)
{
	if (table->is_excerpt && !table->file->has_page) {
		fprintf(table->out, "<td>%" PRIu32, number);
		return;
	}
	fputs("<td><a href=\"", table->out);
	if (table->is_excerpt)
		site_print_source_url(table->file, table->out);
	fprintf(table->out, "#L%" PRIu32 "\">%" PRIu32 "</a>", number, number);
}

static void print_tests(const struct code_table *table, const struct coverage_entry *counted,
			bool is_context)
{
	uint32_t set = LABEL_SET_EMPTY;

	if (counted && table->test_sets)
		set = table->test_sets[counted - table->file->lists[COVERAGE_LINE].entries];
	page_sets_print_cell(table->sets, table->site->tests, set, !is_context, table->out);
}

static void print_deaths(struct code_table *table, uint32_t number)
{
	for (; table->death_count && death_line(table->deaths) <= number; table->death_count--) {
		if (death_line(table->deaths) == number)
			death_marks_print_mark(table->deaths, table->out);
		table->deaths++;
	}
}

void code_table_print_line(struct code_table *table, uint32_t number,
			   const struct source_line *line, bool is_context)
{
	const struct coverage_list *lists = table->file->lists;
	const struct coverage_entry *counted = items_at(&lists[COVERAGE_LINE], number).first;
	FILE *out = table->out;

	begin_row(table);
	if (!table->is_excerpt)
		fprintf(out, " id=\"L%" PRIu32 "\"", number);
	print_classes(table, number, counted, is_context);
	putc('>', out);
	print_number(table, number);
	if (table->site->tests->count)
		print_tests(table, counted, is_context);
	if (has_column(table, COVERAGE_BRANCH))
		print_share(items_at(&lists[COVERAGE_BRANCH], number), describe_branch, out);
	if (has_column(table, COVERAGE_CONDITION))
		print_share(items_at(&lists[COVERAGE_CONDITION], number), describe_condition, out);
	fputs("<td>", out);
	if (counted)
		fprintf(out, "%" PRIu64, counted->item.count);
	else if (items_at(&table->file->excluded, number).count)
		fputs("excluded", out);
	fputs("<td>", out);
	code_text_print(&table->text, number, line, counted && counted->item.count, out);
	print_deaths(table, number);
	fputs("</tr>\n", out);
}

/* Begins a row that has nothing but its last cell. */
static void begin_bare_row(struct code_table *table, const char *class)
{
	size_t cells = 3 + (table->site->tests->count != 0) + has_column(table, COVERAGE_BRANCH) +
		       has_column(table, COVERAGE_CONDITION);

	begin_row(table);
	fprintf(table->out, " class=\"%s\">", class);
	while (cells--)
		fputs("<td>", table->out);
}

void code_table_print_removed(struct code_table *table, const char *text)
{
	begin_bare_row(table, "removed");
	fputs("<del>", table->out);
	code_text_print(&table->text, 0, &(struct source_line){.text = text, .size = strlen(text)},
			false, table->out);
	fputs("</del></tr>\n", table->out);
}

void code_table_print_gap(struct code_table *table)
{
	begin_bare_row(table, "gap");
	fputs("&ctdot;</tr>\n", table->out);
}
