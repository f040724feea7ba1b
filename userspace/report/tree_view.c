#include "report/tree_view.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/demangle.h"
#include "report/units.h"

#define JSON_FORMAT 1
#define MAX_INDENT 32
#define MAX_COMMAND_BYTES 72
#define MAX_FUNCTION_BYTES 48
#define COLUMNS "%8s %8s %8s %8s  %-10s  "

static void print_cut(const char *text, size_t limit, FILE *out)
{
	if (strlen(text) <= limit) {
		fputs(text, out);
		return;
	}
	while ((text[limit] & 0xc0) == 0x80) /* inside a character */
		limit--;
	fprintf(out, "%.*s...", (int)limit, text);
}

static void print_places(const struct row *row, const struct row_totals *totals, FILE *out)
{
	for (size_t i = 0; i < MIN(totals->place_count, ROW_MAX_PLACES); i++) {
		fprintf(out, "%s%s", i ? ", " : "  killed at: ", totals->places[i].name);
		if (totals->places[i].count < row->count)
			fprintf(out, " (%" PRIu64 "x)", totals->places[i].count);
	}
	if (totals->place_count > ROW_MAX_PLACES)
		fprintf(out, " and %zu more", totals->place_count - ROW_MAX_PLACES);
}

static void print_figures(const struct tree_view *view, const struct row_totals *totals, FILE *out)
{
	for (size_t i = 0; i < totals->hot_count; i++) {
		_cleanup_free_ char *plain = demangle(totals->hot[i].name, false);

		if (plain)
			text_make_printable(plain);
		fputs(i ? ", " : "  hot: ", out);
		print_cut(plain ? plain : totals->hot[i].name,
			  view->full_commands ? SIZE_MAX : MAX_FUNCTION_BYTES, out);
		fprintf(out, " %" PRIu64, totals->hot[i].count);
	}
	for (size_t i = 0; i < totals->event_count; i++)
		fprintf(out, "%s%s=%" PRIu64, i ? " " : "  ", totals->events[i].name,
			totals->events[i].count);
}

/* `has_more` says, for each depth down to the row's, whether another sibling follows. */
static bool print_row(const struct tree_view *view, const struct row *row, const bool *has_more,
		      FILE *out)
{
	_cleanup_(row_totals_deinit) struct row_totals totals;
	char who[32];

	if (row_totals_init(&totals, row) < 0)
		return false;
	if (row->count == 1)
		snprintf(who, sizeof(who), "%" PRIu64, row->members[0]->pid);
	else
		snprintf(who, sizeof(who), "%zux", row->count);
	fprintf(out, COLUMNS, who, units_duration(totals.longest_ns).text,
		units_duration(totals.cpu_ns).text, units_size(totals.peak_bytes).text,
		row->members[0]->ending);
	for (size_t depth = 1; depth < MIN(row->depth, MAX_INDENT); depth++)
		fputs(has_more[depth] ? "|  " : "   ", out);
	if (row->depth && row->is_pooled)
		fputs(":: ", out);
	else if (row->depth)
		fputs(row->is_last ? "`- " : "|- ", out);
	print_cut(totals.command, view->full_commands ? SIZE_MAX : MAX_COMMAND_BYTES, out);
	if (*totals.label)
		fprintf(out, "  [%s]", totals.label);
	print_places(row, &totals, out);
	print_figures(view, &totals, out);
	putc('\n', out);
	return true;
}

bool tree_view_print_text(const void *tree_view, FILE *out)
{
	const struct tree_view *view = tree_view;
	bool has_more[MAX_INDENT] = {0};

	fprintf(out, COLUMNS "COMMAND\n", "PID", "TIME", "CPU", "MEMORY", "END");
	for (size_t i = 0; i < view->outline->count; i++) {
		const struct row *row = &view->outline->rows[i];

		if (row->depth < MAX_INDENT)
			has_more[row->depth] = !row->is_last;
		if (!print_row(view, row, has_more, out))
			return false;
	}
	return true;
}

/* Prints one item of an array, on a line of its own. */
static bool print_item(json_object *item, bool is_first, FILE *out)
{
	const char *text = json_to_text(item, false);

	if (text)
		fprintf(out, "%s\n%s", is_first ? "" : ",", text);
	return text;
}

bool tree_view_print_json(const void *tree_view, FILE *out)
{
	const struct tree_view *view = tree_view;

	fprintf(out, "{\"format\":%d,\"complete\":%s,\"processes\":[", JSON_FORMAT,
		view->complete ? "true" : "false");
	for (size_t i = 0; i < view->outline->count; i++) {
		const struct row *row = &view->outline->rows[i];
		_cleanup_json_ json_object *item = json_tokener_parse(row->members[0]->line);

		if (!json_set_u64(item, "depth", row->depth) || !print_item(item, !i, out))
			return false;
	}
	fputs("\n]}\n", out);
	return true;
}

/*
 * Prints one trace event, and takes over `arguments`. `phase` is the format's type of event: "M"
 * for metadata, "X" for a span of time, and "i" for an instant.
 */
static bool print_event(const struct process_record *process, const char *phase, const char *name,
			json_object *arguments, bool is_first, FILE *out)
{
	_cleanup_json_ json_object *event = json_object_new_object();
	uint64_t start_us = process->start_ns / 1000, end_us = process->end_ns / 1000;

	return json_set(event, "args", arguments) && json_set_text(event, "ph", phase) &&
	       json_set_text(event, "name", name) && json_set_u64(event, "pid", process->pid) &&
	       json_set_u64(event, "tid", process->pid) &&
	       json_set_u64(event, "ts", *phase == 'i' ? end_us : start_us) &&
	       (*phase != 'X' || json_set_u64(event, "dur", end_us - start_us)) &&
	       print_item(event, is_first, out);
}

/* Prints a process's track: its name, a span for its lifetime, and a mark if a signal killed it. */
static bool print_track(const struct process_record *process, bool is_first, FILE *out)
{
	_cleanup_json_ json_object *track = json_object_new_object();
	bool killed = process->outcome == OUTCOME_KILLED || process->outcome == OUTCOME_OOM;

	return json_set_text(track, "name", *process->label ? process->label : process->program) &&
	       print_event(process, "M", "process_name", TAKE_PTR(track), is_first, out) &&
	       print_event(process, "X", process->command, json_tokener_parse(process->line), false,
			   out) &&
	       (!killed ||
		print_event(process, "i", process->ending, json_object_new_object(), false, out));
}

bool tree_view_print_trace(const void *tree_view, FILE *out)
{
	const struct tree_view *view = tree_view;

	fputs("{\"traceEvents\":[", out);
	for (size_t i = 0; i < view->outline->count; i++)
		if (!print_track(view->outline->rows[i].members[0], !i, out))
			return false;
	fputs("\n]}\n", out);
	return true;
}
