#include "report/html/timeline.h"

#include <inttypes.h>
#include <string.h>

#include "report/demangle.h"
#include "report/html/markup.h"
#include "report/outline.h"
#include "report/units.h"

#define TICKS 4
/* In a folded row, processes that start within 1/SLOTS of the run's length share one bar. */
#define SLOTS 400

static const char *const CLASSES[] = {
	[OUTCOME_SUCCESS] = "ok", [OUTCOME_FAILURE] = "failed",	 [OUTCOME_KILLED] = "killed",
	[OUTCOME_OOM] = "killed", [OUTCOME_RUNNING] = "running",
};

static double percent(const struct processes *processes, uint64_t ns)
{
	return 100.0 * ns / MAX(processes->span_ns, 1);
}

static bool is_killed(const struct process_record *process)
{
	return process->outcome == OUTCOME_KILLED || process->outcome == OUTCOME_OOM;
}

static void print_bars(const struct processes *processes, const struct row *row, FILE *out)
{
	for (size_t i = 0; i < row->count;) {
		uint64_t start_ns = row->members[i]->start_ns, end_ns = start_ns;

		for (; i < row->count &&
		       row->members[i]->start_ns - start_ns <= processes->span_ns / SLOTS;
		     i++)
			end_ns = MAX(end_ns, row->members[i]->end_ns);
		fprintf(out, "<rect x=\"%.2f%%\" width=\"%.2f%%\" height=\"100%%\"/>",
			percent(processes, start_ns),
			MAX(percent(processes, end_ns - start_ns), 100.0 / SLOTS));
		if (is_killed(row->members[0]))
			fprintf(out, "<text x=\"%.2f%%\" y=\"50%%\">&times;</text>",
				percent(processes, end_ns));
	}
}

static void print_details(const struct row *row, const struct row_totals *totals, FILE *out)
{
	html_text(totals->command, out);
	if (row->count == 1)
		fprintf(out, "\npid %" PRIu64, row->members[0]->pid);
	for (size_t i = 0; i < MIN(totals->place_count, ROW_MAX_PLACES); i++) {
		fputs("\nkilled at: ", out);
		html_text(totals->places[i].name, out);
	}
	for (size_t i = 0; i < totals->hot_count; i++) {
		_cleanup_free_ char *plain = demangle(totals->hot[i].name, false);

		fputs("\nhot: ", out);
		html_text(plain ? plain : totals->hot[i].name, out);
		fprintf(out, " %" PRIu64, totals->hot[i].count);
	}
	for (size_t i = 0; i < totals->event_count; i++) {
		putc('\n', out);
		html_text(totals->events[i].name, out);
		fprintf(out, ": %" PRIu64, totals->events[i].count);
	}
}

static bool print_row(const struct processes *processes, const struct row *row, FILE *out)
{
	_cleanup_(row_totals_deinit) struct row_totals totals;

	if (row_totals_init(&totals, row) < 0)
		return false;
	fprintf(out, "<tr class=\"%s\" title=\"", CLASSES[row->members[0]->outcome]);
	print_details(row, &totals, out);
	fputs("\"><td class=\"name\">", out);
	for (size_t i = 0; i < row->depth; i++)
		fputs("&nbsp;&nbsp;", out);
	if (row->count > 1)
		fprintf(out, "<b>%zu&times;</b> ", row->count);
	if (*totals.label) {
		fputs("<bdi class=\"label\">", out);
		html_text(totals.label, out);
		fputs("</bdi> ", out);
	}
	fputs("<bdi>", out);
	html_text(totals.command, out);
	fprintf(out, "</bdi><td class=\"end\">%s<td class=\"number\">%s<td class=\"number\">%s",
		row->members[0]->ending, units_duration(totals.longest_ns).text,
		units_duration(totals.cpu_ns).text);
	fprintf(out, "<td class=\"number\">%s<td><svg class=\"lane\" aria-hidden=\"true\">",
		units_size(totals.peak_bytes).text);
	print_bars(processes, row, out);
	fputs("</svg>\n", out);
	return true;
}

bool timeline_print(const struct processes *processes, FILE *out)
{
	_cleanup_(outline_deinit) struct outline outline;
	size_t killed = 0;

	if (outline_init(&outline, processes, true) < 0)
		return false;
	for (size_t i = 0; i < processes->count; i++)
		killed += is_killed(&processes->items[i]);
	fprintf(out, "<p class=\"dim\">%zu in all, %zu killed by a signal (marked &times;).\n",
		processes->count, killed);
	fputs("<div class=\"scrolls\"><table class=\"timeline\"><thead><tr><th "
	      "class=\"name\">Command"
	      "<th class=\"end\">End<th class=\"number\">Time<th class=\"number\">CPU"
	      "<th class=\"number\">Memory<th><div class=\"axis\">",
	      out);
	for (int tick = 1; tick <= TICKS; tick++)
		fprintf(out, "<span>%s</span>",
			units_duration(processes->span_ns / TICKS * tick).text);
	fputs("</div><tbody>\n", out);
	for (size_t i = 0; i < outline.count; i++)
		if (!print_row(processes, &outline.rows[i], out))
			return false;
	fputs("</table></div>\n", out);
	return true;
}
