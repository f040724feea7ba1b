#include "toolchain/llvm/calls/explain.h"

#include <errno.h>

#include "base/array.h"
#include "base/path.h"
#include "base/text.h"
#include "toolchain/llvm/calls/flat.h"
#include "toolchain/llvm/calls/nested.h"
#include "toolchain/llvm/covfun.h"
#include "toolchain/llvm/names.h"
#include "toolchain/llvm/sources.h"
#include "toolchain/llvm/true_counts.h"

struct explanation {
	struct llvm_module *module;
	struct llvm_route route;
	struct counts *out;
	/* The functions whose counters the code raises, as indexes. The values are not used. */
	struct counts functions;
	/* The calls that are open, innermost first. */
	struct source_position chain[DEBUG_MAX_POSITIONS];
	size_t depth;
	int verdict;
};

static void explanation_deinit(struct explanation *explanation)
{
	llvm_route_deinit(&explanation->route);
	counts_deinit(&explanation->functions);
}

/* The module's counter that an increment raises, or one past the last. */
static uint64_t counter_at(const struct llvm_module *module,
			   const struct graph_increment *increment)
{
	return MIN((increment->word - module->counters.address) / 8, module->base.counter_count);
}

static int list_functions(struct explanation *explanation, const struct graph *graph)
{
	const struct llvm_module *module = explanation->module;

	for (size_t i = 0; i < graph->increment_count; i++) {
		size_t function = llvm_module_function_of(
			&module->base, counter_at(module, &graph->increments[i]));

		if (function < module->function_count &&
		    counts_append(&explanation->functions, function, 1) < 0)
			return -ENOMEM;
	}
	counts_sort(&explanation->functions);
	return 0;
}

/* The name of the file that holds a frame's own text, without its folder. */
static const char *file_of(struct llvm_module *module, const struct llvm_frame *frame)
{
	const struct llvm_sources *sources = module->sources;
	struct llvm_covfun_entry entry;

	if (llvm_covfun_find(module, frame->function, &entry) < 0)
		return "";

	struct llvm_search search = {.key = entry.unit_hash};
	uint32_t file = frame->mapping.files[frame->places.main_file];

	if (!llvm_lookup_next(&sources->unit_by_hash, &search) ||
	    file >= sources->units[search.item].source_count)
		return "";
	return path_base_name(
		llvm_sources_name(sources, sources->units[search.item].first_source + file).path);
}

/* 0, -ENOENT for a function without a mapping, -EBADMSG or -ENOMEM. */
static int load_frame(const struct explanation *explanation, size_t function,
		      struct llvm_frame *frame)
{
	int r = llvm_covfun_load_mapping(explanation->module, function, &frame->mapping);

	frame->route = &explanation->route;
	frame->function = function;
	frame->out = explanation->out;
	if (r < 0)
		return r;
	r = llvm_mapping_decode_regions(&frame->mapping);
	if (r < 0)
		return r;
	r = llvm_places_find(&frame->places, &frame->mapping);
	if (r < 0)
		return r;
	if (function >= ADJUSTMENT_MAX_FUNCTIONS || frame->places.count > LLVM_MAX_ADJUSTED_PLACES)
		return -EBADMSG;
	frame->is_rust = text_ends_with(file_of(explanation->module, frame), ".rs");
	return 0;
}

/* The first and last line of a frame's own text. */
static void find_extent(const struct llvm_frame *frame, uint32_t *first, uint32_t *last)
{
	*first = UINT32_MAX;
	*last = 0;
	for (size_t i = 0; i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;

		if (region->file != frame->places.main_file || region->kind == LLVM_REGION_SKIPPED)
			continue;
		*first = MIN(*first, LLVM_LINE(region->start));
		*last = MAX(*last, LLVM_LINE(region->end));
	}
}

/* How many lines a frame's own text has, if that text holds the position; otherwise 0. */
static uint32_t lines_around(struct llvm_module *module, const struct llvm_frame *frame,
			     const struct source_position *position)
{
	uint32_t first, last;

	if (!position->file || strcmp(path_base_name(position->file), file_of(module, frame)) != 0)
		return 0;
	find_extent(frame, &first, &last);
	return first <= position->line && position->line <= last ? last - first + 1 : 0;
}

static bool is_mangled(const char *name)
{
	return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/*
 * Sets *found to the function of one open call, or leaves it if the function is not instrumented.
 * Line tables alone give no linker's name, and then the smallest text around the position decides.
 */
static int find_function(struct explanation *explanation, const struct source_position *call,
			 size_t *found)
{
	_cleanup_(llvm_frame_deinit) struct llvm_frame frame = {0};
	const struct counts *functions = &explanation->functions;
	uint32_t fewest = UINT32_MAX;

	for (size_t i = 0; call->function && i < functions->count; i++) {
		const char *name =
			llvm_names_get(&explanation->module->base, functions->items[i].index);

		if (name && !strcmp(llvm_names_without_file(name), call->function)) {
			*found = functions->items[i].index;
			return 0;
		}
	}
	for (size_t i = 0; !is_mangled(call->function) && i < functions->count; i++) {
		int r = load_frame(explanation, functions->items[i].index, &frame);
		uint32_t lines = r == 0 ? lines_around(explanation->module, &frame, call) : 0;

		if (r == -ENOMEM)
			return r;
		if (lines && lines < fewest) {
			fewest = lines;
			*found = frame.function;
		}
	}
	return 0;
}

static bool is_same_text(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

/* Fills frame->counter_of, leaving out the increments of the function's other inlined copies. */
static int find_counters(const struct explanation *explanation, const struct source_position *call,
			 struct llvm_frame *frame)
{
	const struct llvm_function *function = &explanation->module->functions[frame->function];
	const struct graph *graph = explanation->route.graph;
	struct source_position chain[DEBUG_MAX_POSITIONS];

	frame->counters_address =
		explanation->module->counters.address + 8ULL * function->first_counter;
	frame->counter_of = calloc(graph->increment_count, sizeof(*frame->counter_of));
	if (!frame->counter_of)
		return -ENOMEM;
	for (size_t i = 0; i < graph->increment_count; i++) {
		const struct graph_increment *increment = &graph->increments[i];
		uint64_t counter =
			counter_at(explanation->module, increment) - function->first_counter;
		bool is_own = counter < function->counter_count;

		if (is_own && call &&
		    debug_info_find(explanation->route.site->debug, increment->address, chain))
			is_own = chain->copy == call->copy ||
				 !is_same_text(chain->function, call->function);
		frame->counter_of[i] = is_own ? counter : LLVM_NO_COUNTER;
	}
	return 0;
}

/* Fills frame->positions for the call that is number `level` in the chain. */
static int find_positions(const struct explanation *explanation, size_t level,
			  struct llvm_frame *frame)
{
	const struct source_position *call = &explanation->chain[level];
	const struct llvm_route *route = &explanation->route;
	size_t outside = explanation->depth - 1 - level;
	struct source_position chain[DEBUG_MAX_POSITIONS];
	const char *file = file_of(explanation->module, frame), *accepted = NULL;
	uint32_t latest = 0, first = 0, last = UINT32_MAX;

	/* A default argument or member initialiser has a line outside the function that runs it. */
	if (!frame->is_rust)
		find_extent(frame, &first, &last);

	bool has_line = call->line && first <= call->line && call->line <= last;

	frame->positions = calloc(route->graph->instruction_count, sizeof(*frame->positions));
	frame->lacks_line = calloc(route->graph->instruction_count, sizeof(*frame->lacks_line));
	if (!frame->positions || !frame->lacks_line)
		return -ENOMEM;
	for (size_t i = 0; i < route->graph->instruction_count; i++) {
		size_t depth = debug_info_find(route->site->debug,
					       route->graph->instructions[i].address, chain);
		const struct source_position *own =
			depth > outside ? &chain[depth - 1 - outside] : NULL;

		if (!own || own->copy != call->copy)
			continue;
		frame->lacks_line[i] = !own->line;
		if (!own->line || !own->file || own->line < first || own->line > last)
			continue;
		if (own->file != accepted && strcmp(path_base_name(own->file), file) != 0)
			continue;
		accepted = own->file;
		frame->positions[i] = llvm_position(own->line, own->column);
		/* Code that several lines share has no line. The path came from one of them. */
		if (!has_line && route->order[i] > latest) {
			latest = route->order[i];
			frame->position = frame->positions[i];
		}
	}
	if (has_line || (call->line && call->file && strcmp(path_base_name(call->file), file) != 0))
		frame->position = frame->positions[route->instruction];
	/* As after #line, or in a function that a macro has written. frontier.h copes. */
	if (!frame->position && !frame->is_rust) {
		free(TAKE_PTR(frame->positions));
		free(TAKE_PTR(frame->lacks_line));
	}
	return 0;
}

static bool has_lines_to_cut(const struct llvm_frame *frame)
{
	uint32_t first, last;

	find_extent(frame, &first, &last);
	return first < last;
}

/* `level` is the call's number in the chain, or the chain's depth when that says nothing. */
static int explain_frame(struct explanation *explanation, size_t function, size_t level)
{
	_cleanup_(llvm_frame_deinit) struct llvm_frame frame = {0};
	bool is_placed = level < explanation->depth;
	int r = load_frame(explanation, function, &frame);

	if (r == 0)
		r = find_counters(explanation, is_placed ? &explanation->chain[level] : NULL,
				  &frame);
	if (r == 0 && is_placed)
		r = find_positions(explanation, level, &frame);
	if (r == 0)
		r = frame.is_rust ? llvm_flat_explain(&frame) : llvm_nested_explain(&frame);
	if (r == -EBADMSG)
		r = CALL_UNKNOWN;
	if (r >= 0 && is_placed && !frame.positions && has_lines_to_cut(&frame))
		r = MAX(r, CALL_UNPLACED);
	if (r == -ENOMEM)
		return r;
	explanation->verdict = MAX(explanation->verdict, r);
	return 0;
}

static int explain_chain(struct explanation *explanation)
{
	size_t none = explanation->module->function_count;

	for (size_t level = 0; level < explanation->depth; level++) {
		size_t function = none;

		if (find_function(explanation, &explanation->chain[level], &function) < 0 ||
		    (function != none && explain_frame(explanation, function, level) < 0))
			return -ENOMEM;
	}
	return 0;
}

static bool is_last_call(const struct llvm_route *route)
{
	const struct graph_block *block = &route->graph->blocks[route->block];

	return route->site->is_in_call && block->exits && !block->returns &&
	       route->instruction + 1 == block->first_instruction + block->instruction_count;
}

/*
 * Without debug information, nothing tells an inlined call that is open from one that has finished.
 * So only the function that counts first is corrected, since it is the one around the others.
 */
static int explain_outermost(struct explanation *explanation)
{
	const struct llvm_module *module = explanation->module;
	const struct llvm_route *route = &explanation->route;
	size_t function = explanation->functions.items->index;
	uint32_t earliest = UINT32_MAX;

	for (size_t i = 0; i < route->graph->increment_count; i++) {
		uint32_t order = route->order[route->instruction_of[i]];
		size_t owner = llvm_module_function_of(
			&module->base, counter_at(module, &route->graph->increments[i]));

		if (order && order < earliest && owner < module->function_count) {
			earliest = order;
			function = owner;
		}
	}
	/* No text of the function follows a call that cannot return, such as one of exit(). */
	if (explanation->functions.count > 1 || !is_last_call(route))
		explanation->verdict = CALL_ROUGH;
	return explain_frame(explanation, function, 0);
}

int llvm_explain_call(struct module *base, const struct call_site *site, struct counts *out)
{
	_cleanup_(explanation_deinit) struct explanation explanation = {
		.module = llvm_module_of(base), .out = out};
	struct error ignored;

	if (!llvm_module_can_be_mended(explanation.module))
		return CALL_EXACT;
	if (!site->graph)
		return CALL_UNKNOWN;
	if (list_functions(&explanation, site->graph) < 0)
		return -ENOMEM;
	if (!explanation.functions.count)
		return CALL_EXACT;
	if (!site->path)
		return CALL_UNKNOWN;

	int r = llvm_sources_load(explanation.module, &ignored);

	if (r < 0)
		return r == -ENOMEM ? r : CALL_UNKNOWN;
	if (llvm_route_init(&explanation.route, site) < 0)
		return -ENOMEM;
	explanation.depth = debug_info_find(site->debug, site->address, explanation.chain);
	r = explanation.depth ? explain_chain(&explanation) : explain_outermost(&explanation);
	return r < 0 ? r : explanation.verdict;
}
