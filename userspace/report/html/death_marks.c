#include "report/html/death_marks.h"

#include <inttypes.h>

#include "report/html/markup.h"

#define MAX_NAMED 3

static const char *name_of(const struct killed_process *process)
{
	return *process->record->label ? process->record->label : process->record->command;
}

/* Prints the first few labels of the processes, or the commands of those that have none. */
static void print_names(const struct death *death, FILE *out)
{
	size_t kinds = 0;

	for (size_t i = 0; i < death->count; i++) {
		const struct killed_process *member = &death->members[i];

		if ((i && !strcmp(name_of(member - 1), name_of(member))) || kinds++ >= MAX_NAMED)
			continue;
		fputs(i ? ", " : "", out);
		html_text_between(*member->record->label ? "<span class=\"label\">" : "<span>",
				  name_of(member), "</span>", out);
	}
	if (kinds > MAX_NAMED)
		fprintf(out, " and %zu more", kinds - MAX_NAMED);
}

static void print_place(const struct death *death, const struct site *site, FILE *out)
{
	const struct coverage_file *file;

	if (!*death->path) {
		fputs("<span class=\"dim\">unknown; build with -g</span>", out);
		return;
	}
	HASH_FIND_STR(site->coverage->files, death->path, file);
	if (file && file->has_page) {
		fputs("<a href=\"", out);
		site_print_source_url(file, out);
		fprintf(out, "#L%" PRIu64 "\">", death_line(death));
	}
	html_text_between("", site_short_path(site, death->path), "", out);
	fprintf(out, ":%" PRIu64 "%s", death_line(death), file && file->has_page ? "</a>" : "");
}

/* The place with the most processes comes first. */
static int compare_sizes(const void *left, const void *right)
{
	const struct death *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->members, b->members);
}

bool death_marks_print_table(const struct site *site, FILE *out)
{
	const struct death_list *list = site->deaths;

	if (!list->count)
		return true;

	_cleanup_free_ struct death *deaths = calloc(list->count, sizeof(*deaths));

	if (!deaths)
		return false;
	memcpy(deaths, list->items, list->count * sizeof(*deaths));
	qsort(deaths, list->count, sizeof(*deaths), compare_sizes);
	fputs("<h2 id=\"killed\">Where processes were killed</h2>\n"
	      "<div class=\"scrolls\"><table class=\"deaths\"><thead><tr><th>Line<th>Function"
	      "<th class=\"end\">End<th class=\"number\">Processes<th>Label or command<tbody>\n",
	      out);
	for (const struct death *death = deaths; death < deaths + list->count; death++) {
		fputs("<tr class=\"killed\"><td class=\"name\">", out);
		print_place(death, site, out);
		html_text_between("<td class=\"name\">", death->members->record->death.function, "",
				  out);
		fprintf(out, "<td class=\"end\">%s<td class=\"number\">%zu<td class=\"name\">",
			death_ending(death), death->count);
		print_names(death, out);
		putc('\n', out);
	}
	fputs("</table></div>\n", out);
	return true;
}

void death_marks_print_links(const struct death *deaths, size_t count, FILE *out)
{
	if (!count)
		return;
	fputs("<div class=\"finding loss\"><b>Processes were killed</b> at", out);
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s <a href=\"#L%" PRIu64 "\">line %" PRIu64 "</a> (%zu by %s)",
			i ? "," : "", death_line(&deaths[i]), death_line(&deaths[i]),
			deaths[i].count, death_ending(&deaths[i]));
	fputs(".</div>\n", out);
}

void death_marks_print_mark(const struct death *death, FILE *out)
{
	fprintf(out, "<div class=\"death\"><strong>&times; %s killed ", death_ending(death));
	html_plural(death->count, "process", out);
	fputs(" here</strong> ", out);
	print_names(death, out);
	fputs("</div>", out);
}
