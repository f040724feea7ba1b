#include "toolchain/gcov/residents.h"

#include <errno.h>

#include "toolchain/gcov/stops.h"

static int read_notes(struct gcov_resident *resident, struct gcov_module *module)
{
	const struct gcov_function *function = &module->functions[resident->function];
	const struct gcov_notes *notes = gcov_module_notes(module, function->object);
	const struct gcov_notes_function *described =
		notes ? gcov_notes_function(notes, &function->identity) : NULL;

	if (!described)
		return 0;

	int r = gcov_flow_read(&resident->flow, notes, described,
			       &(struct gcda_array){.size = resident->counters->size});

	if (r == 0)
		r = gcov_flow_restore_arcs(&resident->flow);
	if (r == 0)
		r = gcov_line_table_read(&resident->table, notes, described,
					 resident->flow.block_count);
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	resident->notes = notes;
	resident->described = described;
	return 0;
}

static int read_resident(struct gcov_resident *resident, struct gcov_module *module,
			 const struct graph *graph)
{
	resident->counters =
		gcov_function_array(module, &module->functions[resident->function], GCOV_ARCS);
	resident->traces = calloc(resident->counters->size, sizeof(*resident->traces));
	if (!resident->traces)
		return -ENOMEM;
	for (size_t i = 0; i < graph->increment_count; i++) {
		uint32_t counter = gcov_resident_counter(resident, &graph->increments[i]);

		if (counter == GCOV_NO_COUNTER || resident->traces[counter] == GCOV_TRACE_VAGUE)
			continue;
		resident->traces[counter] =
			graph->increments[i].amount ? GCOV_TRACE_PLAIN : GCOV_TRACE_VAGUE;
	}
	return read_notes(resident, module);
}

static bool is_in_exec(const struct gcov_module *module, const struct call_site *site)
{
	uint32_t index = graph_block_at(site->graph, site->address);
	uint64_t callee = 0;

	if (!site->is_in_call || index == GRAPH_NONE)
		return false;

	const struct graph_block *block = &site->graph->blocks[index];
	const struct graph_instruction *instructions =
		site->graph->instructions + block->first_instruction;

	for (size_t i = 0; i < block->instruction_count; i++)
		if (instructions[i].address <= site->address)
			callee = instructions[i].target;
	for (size_t i = 0; callee && i < GCOV_EXEC_WRAPPERS; i++)
		if (module->exec_wrappers[i] == callee)
			return true;
	return false;
}

uint32_t gcov_resident_counter(const struct gcov_resident *resident,
			       const struct graph_increment *increment)
{
	uint64_t counter = (increment->word - resident->counters->address) / 8;

	return counter < resident->counters->size ? counter : GCOV_NO_COUNTER;
}

/* The notes and the debug information spell a file's folder in different ways. */
static bool is_in_file(const struct source_position *position, const char *file)
{
	return position->file && !strcmp(basename(position->file), basename(file));
}

static const struct gcov_mention *find_line(const struct gcov_resident *resident,
					    const struct source_position *position)
{
	struct gcov_mention_range range = gcov_line_table_line(&resident->table, position->line);

	GCOV_FOR_EACH_MENTION(mention, range)
		if (is_in_file(position, mention->source->name))
			return mention;
	return NULL;
}

/*
 * Whether the position is in the function's own text. clang's notes do not say where that ends, and
 * GCC's do not for a lambda in a template.
 */
static bool is_in_body(const struct gcov_resident *resident, const struct source_position *position)
{
	const struct gcov_notes_function *function = resident->described;

	if (resident->flow.is_clangs)
		return find_line(resident, position) != NULL;
	if (!is_in_file(position, function->source) || position->line < function->first_line)
		return false;
	if (function->last_line <= function->first_line && position->function &&
	    !strcmp(position->function, "operator()"))
		return find_line(resident, position) != NULL;
	return position->line <= function->last_line;
}

static bool shares_text(const struct gcov_residents *residents,
			const struct gcov_resident *resident)
{
	const struct gcov_notes_function *own = resident->described;

	for (size_t i = 0; own && i < residents->count; i++) {
		const struct gcov_notes_function *other = residents->items[i].described;

		if (other && other != own && other->first_line == own->first_line &&
		    !strcmp(other->source, own->source))
			return true;
	}
	return false;
}

static int find_copies(struct gcov_resident *resident, const struct call_site *site)
{
	for (size_t i = 0; i < site->graph->increment_count; i++) {
		const struct graph_increment *increment = &site->graph->increments[i];
		struct source_position positions[DEBUG_MAX_POSITIONS];
		size_t depth = 0, frame = 0;

		if (gcov_resident_counter(resident, increment) != GCOV_NO_COUNTER)
			depth = debug_info_find(site->debug, increment->address, positions);
		while (frame < depth && !is_in_body(resident, &positions[frame]))
			frame++;
		if (frame < depth && counts_append(&resident->copies, positions[frame].copy, 1) < 0)
			return -ENOMEM;
	}
	counts_sort(&resident->copies);
	return 0;
}

int gcov_residents_init(struct gcov_residents *residents, struct gcov_module *module,
			const struct call_site *site)
{
	_cleanup_(counts_deinit) struct counts functions = {0};
	int r = 0;

	residents->debug = site->debug;
	residents->is_in_exec = is_in_exec(module, site);
	for (size_t i = 0; i < site->graph->increment_count; i++) {
		const struct gcov_array *array =
			gcov_module_array_at(module, site->graph->increments[i].word);

		if (array && array->kind == GCOV_ARCS &&
		    counts_append(&functions, array->function, 1) < 0)
			return -ENOMEM;
	}
	counts_sort(&functions);
	residents->items = calloc(functions.count + 1, sizeof(*residents->items));
	if (!residents->items)
		return -ENOMEM;
	residents->count = functions.count;
	for (size_t i = 0; r == 0 && i < functions.count; i++) {
		residents->items[i].function = functions.items[i].index;
		r = read_resident(&residents->items[i], module, site->graph);
	}
	for (size_t i = 0; r == 0 && i < functions.count; i++)
		if (shares_text(residents, &residents->items[i]))
			r = find_copies(&residents->items[i], site);
	return r;
}

void gcov_residents_deinit(struct gcov_residents *residents)
{
	for (size_t i = 0; i < residents->count; i++) {
		free(residents->items[i].traces);
		counts_deinit(&residents->items[i].copies);
		gcov_flow_deinit(&residents->items[i].flow);
		gcov_line_table_deinit(&residents->items[i].table);
	}
	free(residents->items);
}

static uint64_t increments_in_copy(const struct gcov_resident *resident, uint64_t copy)
{
	struct count_range range = counts_range(&resident->copies, copy, copy + 1);

	return range.next == range.end ? 0 : range.next->value;
}

/*
 * How well a frame fits a resident; 0 for not at all. The name alone will not do: a constructor has
 * several, and GCC gives a C++ function that is local to its file only a plain one.
 */
static unsigned rate(const struct gcov_resident *resident, const struct source_position *position)
{
	const char *name = position->function;

	if (!resident->described)
		return 0;
	if (name && !strcmp(name, resident->described->name))
		return 4;
	if (!is_in_body(resident, position))
		return 0;
	return 1 + (name && strstr(resident->described->name, name)) +
	       (find_line(resident, position) != NULL);
}

static struct gcov_resident *find_owner(const struct gcov_residents *residents,
					const struct source_position *position,
					const struct gcov_resident *caller)
{
	struct gcov_resident *best = NULL;
	unsigned best_rating = 0;

	for (size_t i = 0; i < residents->count; i++) {
		struct gcov_resident *resident = &residents->items[i];
		unsigned rating = rate(resident, position);

		if (!rating || rating < best_rating)
			continue;
		/* A lambda's text lies within its caller's, so on a tie prefer the other. */
		if (rating > best_rating || best == caller ||
		    increments_in_copy(resident, position->copy) >
			    increments_in_copy(best, position->copy)) {
			best = resident;
			best_rating = rating;
		}
	}
	return best;
}

/* Whether an inlined frame is of a function that has become part of its caller's graph. */
static bool is_absorbed(const struct gcov_resident *caller, const struct source_position *position)
{
	return !caller->flow.is_clangs && !is_in_body(caller, position) &&
	       find_line(caller, position);
}

static bool is_same_function(const struct source_position *a, const struct source_position *b)
{
	return a->function && b->function && !strcmp(a->function, b->function);
}

size_t gcov_residents_locate(const struct gcov_residents *residents, uint64_t address,
			     struct gcov_activation out[DEBUG_MAX_POSITIONS])
{
	struct source_position positions[DEBUG_MAX_POSITIONS];
	size_t depth = debug_info_find(residents->debug, address, positions), count = 0;
	const struct source_position *callers_frame = NULL;
	struct gcov_resident *caller = NULL;

	for (size_t i = depth; i-- > 0;) {
		const struct source_position *position = &positions[i];
		struct gcov_resident *owner = NULL;

		if (!caller || !is_absorbed(caller, position))
			owner = find_owner(residents, position, caller);
		if (owner && (owner != caller || is_same_function(position, callers_frame))) {
			out[count++] = (struct gcov_activation){
				.resident = owner, .copy = i == depth - 1 ? 0 : position->copy};
			caller = owner;
			callers_frame = position;
		}

		const struct gcov_mention *line = caller ? find_line(caller, position) : NULL;

		if (line)
			out[count - 1].line = line;
	}
	return count;
}
