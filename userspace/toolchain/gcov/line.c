/* Whether a source line ran: whether any block that the notes put on it has flow. */
#include <errno.h>

#include "base/array.h"
#include "base/text.h"
#include "toolchain/gcov/flow.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/module.h"

struct line_block {
	const struct gcov_notes *notes;
	const struct gcov_notes_function *graph;
	const struct gcov_array *arcs;
	uint32_t block;
};

struct gcov_line {
	const char *file; /* borrowed, and used only while creating */
	uint32_t number;
	struct line_block *blocks;
	size_t count, capacity;
	struct gcov_flow flow;
	struct buffer counters;
};

static bool is_tail(const char *path, const char *tail)
{
	return text_ends_with(path, tail) &&
	       (strlen(path) == strlen(tail) || path[strlen(path) - strlen(tail) - 1] == '/');
}

/* A source's name in the notes may be relative to where the compiler ran. */
static bool is_wanted(const char *wanted, const char *directory, const char *source)
{
	while (text_starts_with(wanted, "./"))
		wanted += 2;
	if (is_tail(source, wanted))
		return true;
	if (*source == '/')
		return false;

	size_t kept = strlen(directory);

	for (; text_starts_with(source, "./") || text_starts_with(source, "../");
	     source = strchr(source, '/') + 1)
		while (source[1] == '.' && kept && directory[--kept] != '/')
			;
	if (!is_tail(wanted, source))
		return false;
	if (strlen(wanted) == strlen(source))
		return true;

	size_t head = strlen(wanted) - strlen(source) - 1;

	return head <= kept && !memcmp(directory + kept - head, wanted, head) &&
	       (head == kept || (*wanted != '/' && directory[kept - head - 1] == '/'));
}

static bool holds_line(const struct gcov_line *line, const struct gcov_notes *notes,
		       struct cursor *body)
{
	const char *source = "";

	while (cursor_left(body)) {
		uint32_t number = cursor_u32(body);

		if (!number)
			source = gcov_notes_string(notes, body);
		else if (number == line->number && is_wanted(line->file, notes->directory, source))
			return true;
	}
	return false;
}

static int add_blocks(struct gcov_line *line, struct line_block found)
{
	struct cursor records = gcov_notes_records(found.notes, found.graph), body;

	for (uint32_t tag; (tag = gcov_notes_record(found.notes, &records, &body));) {
		found.block = cursor_u32(&body);
		if (tag != GCOV_TAG_LINES || !holds_line(line, found.notes, &body))
			continue;
		if (ARRAY_RESERVE(line->blocks, line->capacity, line->count + 1) < 0)
			return -ENOMEM;
		line->blocks[line->count++] = found;
	}
	return 0;
}

int gcov_line_create(struct module *base, const char *file, uint32_t number, struct gcov_line **out,
		     struct error *error)
{
	_cleanup_(gcov_line_destroy_p) struct gcov_line *line = calloc(1, sizeof(*line));
	struct gcov_module *module = GCOV_MODULE(base);

	if (!line)
		return error_no_memory(error);
	line->file = file;
	line->number = number;
	for (size_t i = 0; i < module->function_count; i++) {
		const struct gcov_function *function = &module->functions[i];
		struct line_block found = {
			.notes = gcov_module_notes(module, function->object),
			.arcs = gcov_function_array(module, function, GCOV_ARCS),
		};

		if (found.notes && found.arcs)
			found.graph = gcov_notes_function(found.notes, &function->identity);
		if (found.graph && add_blocks(line, found) < 0)
			return error_no_memory(error);
	}
	*out = line->count ? TAKE_PTR(line) : NULL;
	return 0;
}

void gcov_line_destroy(struct gcov_line *line)
{
	gcov_flow_deinit(&line->flow);
	buffer_deinit(&line->counters);
	free(line->blocks);
	free(line);
}

/* Solves a function's graph with its share of the counts. -ENOENT when it has none. */
static int solve(struct gcov_line *line, const struct line_block *found,
		 const struct counts *counts)
{
	size_t at = 0, first = found->arcs->first_counter, size = found->arcs->size;

	for (size_t high = counts->count; at < high;) {
		size_t middle = at + (high - at) / 2;

		if (counts->items[middle].index < first)
			at = middle + 1;
		else
			high = middle;
	}
	if (at == counts->count || counts->items[at].index - first >= size)
		return -ENOENT;
	line->counters.size = 0;

	uint8_t *counters = buffer_zeros(&line->counters, size * 8);

	if (!counters)
		return -ENOMEM;
	for (; at < counts->count && counts->items[at].index - first < size; at++)
		memcpy(counters + (counts->items[at].index - first) * 8, &counts->items[at].value,
		       8);
	return gcov_flow_solve(&line->flow, found->notes, found->graph,
			       &(struct gcda_array){counters, size});
}

int gcov_line_ran(struct gcov_line *line, const struct counts *counts, struct error *error)
{
	for (size_t i = 0; i < line->count; i++) {
		int r = solve(line, &line->blocks[i], counts);

		if (r == -ENOMEM)
			return error_no_memory(error);
		if (r == 0 && gcov_flow_block_ran(&line->flow, line->blocks[i].block))
			return 1;
	}
	return 0;
}
