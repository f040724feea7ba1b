#include "toolchain/llvm/evaluation.h"

#include <errno.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/text.h"
#include "toolchain/llvm/doctest.h"
#include "toolchain/llvm/mcdc.h"
#include "toolchain/llvm/names.h"
#include "toolchain/llvm/objects.h"
#include "toolchain/llvm/open_files.h"
#include "toolchain/llvm/races.h"
#include "toolchain/llvm/tally.h"
#include "toolchain/llvm/true_counts.h"
#include "toolchain/mcdc_results.h"

/*
 * A module may report BASE_LINES lines, plus LINES_PER_BYTE for each byte of its mappings. Without
 * a limit, one damaged region could claim billions of lines.
 */
#define BASE_LINES (1ULL << 22)
#define LINES_PER_BYTE 4
#define MAX_MCDC_WORK (1ULL << 30)
#define MAX_WARNINGS 10 /* for one module */

struct evaluation {
	const struct llvm_evaluation_input *input;
	struct llvm_module *module;
	struct coverage_sink *sink;
	struct llvm_open_files files;
	/* Counts are capped at this. It is 1 for single-byte counters, which do not add up. */
	uint64_t max_count;
	uint64_t lines_left;
	size_t warning_count;
	bool is_doctest;

	/* The remaining fields describe the current definition, which is being evaluated. */
	const struct llvm_definition *definition;
	struct llvm_mapping mapping;
	struct llvm_places places;
	struct llvm_mcdc mcdc;
	struct buffer bitmap;
	uint64_t *terms;
	size_t term_capacity;
	int64_t *counts; /* for each place */
	size_t count_capacity;
};

static void evaluation_deinit(struct evaluation *evaluation)
{
	llvm_open_files_deinit(&evaluation->files);
	llvm_mapping_deinit(&evaluation->mapping);
	llvm_places_deinit(&evaluation->places);
	llvm_mcdc_deinit(&evaluation->mcdc);
	buffer_deinit(&evaluation->bitmap);
	free(evaluation->terms);
	free(evaluation->counts);
}

static bool wants(const struct evaluation *evaluation, enum coverage_kind kind)
{
	return evaluation->sink->kinds & COVERAGE_BIT(kind);
}

/* The current definition's name, with the file of a static function. NULL when out of memory. */
static const char *current_name(struct evaluation *evaluation)
{
	struct llvm_module *module = evaluation->module;
	uint64_t hash = llvm_covfun_entry_at(module, evaluation->definition->offset).name_hash;
	const char *name;

	if (llvm_names_find(module, hash, &name) < 0)
		return NULL;
	return name ? name : "?";
}

/*
 * Tells the user that something of the current definition is missing from the report. The message
 * is "left out WHAT NAME, because WHY".
 */
static int warn(struct evaluation *evaluation, const char *what, const char *why)
{
	if (!evaluation->sink->warn || ++evaluation->warning_count > MAX_WARNINGS)
		return 0;

	const char *name = current_name(evaluation);
	_cleanup_free_ char *text =
		name ? text_format("%s: left out %s %s, because %s", evaluation->module->base.path,
				   what, name, why)
		     : NULL;

	if (!text)
		return -ENOMEM;
	evaluation->sink->warn(evaluation->sink, text);
	return 0;
}

static int warn_of_the_rest(struct evaluation *evaluation)
{
	if (evaluation->warning_count <= MAX_WARNINGS)
		return 0;

	_cleanup_free_ char *text = text_format("%s: left out %zu more functions, or parts of them",
						evaluation->module->base.path,
						evaluation->warning_count - MAX_WARNINGS);

	if (!text)
		return -ENOMEM;
	evaluation->sink->warn(evaluation->sink, text);
	return 0;
}

/* Adds one function's counters to `sums`, whose first item stands for its first counter. */
static void add_counters(const struct llvm_evaluation_input *input,
			 const struct llvm_function *function, uint64_t *sums)
{
	uint64_t first = function->first_counter, end = first + function->counter_count;

	if (input->counters) {
		for (uint64_t i = first; i < end; i++)
			sums[i - first] += input->counters[i];
		return;
	}
	for (struct count_range own = counts_range(input->counts, first, end); own.next != own.end;
	     own.next++)
		sums[own.next->index - first] += own.next->value;
}

/* Sets the true count of each place (see true_counts.h). 0, -EBADMSG or -ENOMEM. */
static int count_places(struct evaluation *evaluation)
{
	const struct llvm_places *places = &evaluation->places;

	if (ARRAY_RESERVE(evaluation->counts, evaluation->count_capacity, places->count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < places->count; i++)
		evaluation->counts[i] = evaluation->terms[places->items[i].term];
	LLVM_FOR_EACH_FUNCTION(function, evaluation->module->definitions, evaluation->definition) {
		struct count_range own = adjustments_of(evaluation->input->adjustments, function);

		for (; own.next != own.end; own.next++) {
			size_t place = llvm_adjusted_place(own.next->index);

			if (place >= places->count)
				return -EBADMSG;
			if (!llvm_adjusted_lines(own.next->index))
				evaluation->counts[place] += own.next->value;
		}
	}
	return llvm_races_settle(evaluation->module, &evaluation->mapping, places,
				 evaluation->terms, evaluation->counts) < 0
		       ? -ENOMEM
		       : 0;
}

/*
 * Decodes the current definition's mapping, computes its terms from the summed counters of its
 * functions, and finds its places. 0, -EBADMSG or -ENOMEM.
 */
static int compute_terms(struct evaluation *evaluation)
{
	const struct llvm_module *module = evaluation->module;
	const struct llvm_definition *definition = evaluation->definition;
	struct llvm_mapping *mapping = &evaluation->mapping;
	size_t counter_count = 0;

	if (definition->first_function != LLVM_NONE)
		counter_count = module->functions[definition->first_function].counter_count;

	int r = llvm_mapping_decode(
		mapping, llvm_covfun_entry_at(module, definition->offset).encoded, counter_count);

	if (r < 0)
		return r;
	r = llvm_mapping_decode_regions(mapping);
	if (r < 0)
		return r;
	if (ARRAY_RESERVE(evaluation->terms, evaluation->term_capacity,
			  llvm_mapping_term_count(mapping)) < 0)
		return -ENOMEM;

	uint64_t *counters = evaluation->terms + LLVM_FIRST_COUNTER_TERM;

	memset(counters, 0, counter_count * sizeof(*counters));
	LLVM_FOR_EACH_FUNCTION(function, module->definitions, definition)
		add_counters(evaluation->input, &module->functions[function], counters);
	llvm_mapping_evaluate(mapping, evaluation->terms);
	r = llvm_places_find(&evaluation->places, mapping);
	return r < 0 ? r : count_places(evaluation);
}

/*
 * The count to report for a place. A difference of counters can be negative, after a race between
 * threads or when a function was left by a jump. It is then reported as 0.
 */
static uint64_t count_of(const struct evaluation *evaluation, const struct llvm_place *place)
{
	int64_t value = evaluation->counts[place - evaluation->places.items];

	return value < 0 ? 0 : MIN((uint64_t)value, evaluation->max_count);
}

/* Gives the sink an item with the extent of `region`, which is in the function's own file. */
static int emit(struct evaluation *evaluation, enum coverage_kind kind,
		const struct llvm_region *region, struct coverage_item item)
{
	item.line = LLVM_LINE(region->start);
	item.column = LLVM_COLUMN(region->start);
	item.end_line = LLVM_LINE(region->end);
	item.end_column = LLVM_COLUMN(region->end);
	return evaluation->sink->add_item(
		evaluation->sink, evaluation->files.current[region->file]->key.handle, kind, &item);
}

/* The function's body, which is the first region of its own file that counts towards lines. */
static const struct llvm_place *body_of(const struct llvm_places *places)
{
	for (size_t i = 0; i < places->count; i++)
		if (places->items[i].region->file == places->main_file &&
		    llvm_region_affects_lines(places->items[i].region))
			return &places->items[i];
	return places->items;
}

static int emit_function(struct evaluation *evaluation)
{
	const struct llvm_place *body = body_of(&evaluation->places);
	const char *name = current_name(evaluation);

	if (!name)
		return -ENOMEM;

	/* rustc's first region is only the start of the function. */
	struct llvm_region whole = *body->region;

	for (size_t i = 0; i < evaluation->places.count; i++) {
		const struct llvm_region *region = evaluation->places.items[i].region;

		if (region->file == whole.file && region->kind == LLVM_REGION_CODE)
			whole.end = MAX(whole.end, region->end);
	}
	return emit(evaluation, COVERAGE_FUNCTION, &whole,
		    (struct coverage_item){.name = llvm_names_without_file(name),
					   .count = count_of(evaluation, body)});
}

/* `outcomes` are the places of the true and the false outcome. */
static int emit_branch(struct evaluation *evaluation, const struct llvm_place *outcomes)
{
	struct coverage_item item = {
		.ordinal = outcomes->ordinal,
		.reached = count_of(evaluation, &outcomes[0]) || count_of(evaluation, &outcomes[1]),
	};

	for (item.outcome = 0; item.outcome < 2; item.outcome++) {
		if (outcomes[item.outcome].region->branch.is_folded)
			continue;
		item.count = count_of(evaluation, &outcomes[item.outcome]);
		if (emit(evaluation, COVERAGE_BRANCH, outcomes->shown_at, item) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int emit_regions_and_branches(struct evaluation *evaluation)
{
	const struct llvm_places *places = &evaluation->places;
	const struct llvm_region *body = body_of(places)->region;
	int r = 0;

	for (size_t i = 0; r == 0 && i < places->count; i++) {
		const struct llvm_place *place = &places->items[i];
		enum llvm_region_kind kind = place->region->kind;

		if (kind == LLVM_REGION_TRUE && place->shown_at &&
		    wants(evaluation, COVERAGE_BRANCH))
			r = emit_branch(evaluation, place);
		else if (kind == LLVM_REGION_CODE && wants(evaluation, COVERAGE_REGION))
			r = emit(evaluation, COVERAGE_REGION,
				 place->shown_at ? place->shown_at : body,
				 (struct coverage_item){.ordinal = place->ordinal,
							.count = count_of(evaluation, place)});
	}
	return r;
}

/*
 * Sets evaluation->bitmap to the MC/DC paths that any copy of the current definition has taken. 0
 * or -ENOMEM.
 */
static int gather_bitmap(struct evaluation *evaluation)
{
	const struct llvm_module *module = evaluation->module;
	struct buffer *bitmap = &evaluation->bitmap;

	bitmap->size = 0;
	if (!module->bitmaps.size)
		return 0;
	LLVM_FOR_EACH_FUNCTION(function, module->definitions, evaluation->definition) {
		struct llvm_record record =
			llvm_records_get(&module->records, module->functions[function].record);
		size_t first = record.bitmap - module->bitmaps.address;

		if (record.bitmap_bytes > bitmap->size &&
		    !buffer_zeros(bitmap, record.bitmap_bytes - bitmap->size))
			return -ENOMEM;
		for (size_t i = 0; i < record.bitmap_bytes; i++)
			bitmap->data[i] |= evaluation->input->bitmaps[first + i];
	}
	return 0;
}

/* Adds to evaluation->bitmap the paths that other modules took in the same code. 0 or -ENOMEM. */
static int unite_bitmap(struct evaluation *evaluation)
{
	if (!evaluation->bitmap.size)
		return 0;

	const struct llvm_region *body = body_of(&evaluation->places)->region;
	struct llvm_covfun_entry entry =
		llvm_covfun_entry_at(evaluation->module, evaluation->definition->offset);
	uint64_t facts[] = {entry.name_hash, entry.body_hash, body->start, body->end,
			    evaluation->mcdc.numbers_paths_by_mask};
	uint64_t code = XXH3_64bits(facts, sizeof(facts));

	return mcdc_results_unite(evaluation->sink,
				  evaluation->files.current[body->file]->key.handle, code,
				  evaluation->bitmap.data, evaluation->bitmap.size);
}

static int emit_conditions(struct evaluation *evaluation)
{
	struct llvm_mcdc *mcdc = &evaluation->mcdc;

	if (gather_bitmap(evaluation) < 0 || unite_bitmap(evaluation) < 0)
		return -ENOMEM;

	int r = llvm_mcdc_evaluate(mcdc, &evaluation->places, &evaluation->bitmap);

	if (r == -EBADMSG || r == -E2BIG)
		return warn(evaluation, "the MC/DC conditions of",
			    r == -E2BIG ? "its decisions are too large"
					: "its decisions do not match its conditions");
	for (size_t i = 0; r == 0 && i < mcdc->count; i++) {
		const struct llvm_place *place = mcdc->conditions[i].place;

		if (place->shown_at)
			r = emit(evaluation, COVERAGE_CONDITION, place->shown_at,
				 (struct coverage_item){.ordinal = place->ordinal,
							.count = mcdc->conditions[i].is_covered});
	}
	return r;
}

static int keep_changes_for_lines(struct evaluation *evaluation, size_t function)
{
	struct count_range own = adjustments_of(evaluation->input->adjustments, function);

	for (; own.next != own.end; own.next++) {
		const struct llvm_region *region =
			evaluation->places.items[llvm_adjusted_place(own.next->index)].region;
		struct llvm_open_file *file = evaluation->files.current[region->file];
		uint32_t lines = llvm_adjusted_lines(own.next->index);
		struct llvm_line_change change = {
			{region->start, region->end, own.next->value, region->kind},
			LLVM_LINE(region->start) + lines,
		};

		if (file && lines && llvm_line_counts_change(&file->lines, change) < 0)
			return -ENOMEM;
	}
	return 0;
}

/*
 * Saves the current regions in their files, for release_files() to turn into lines. A macro's
 * regions count towards the lines where the macro is defined, whatever file that is in.
 */
static int keep_regions_for_lines(struct evaluation *evaluation)
{
	for (size_t i = 0; i < evaluation->places.count; i++) {
		const struct llvm_place *place = &evaluation->places.items[i];
		const struct llvm_region *region = place->region;
		struct llvm_open_file *file = evaluation->files.current[region->file];
		struct llvm_counted_region counted = {region->start, region->end,
						      count_of(evaluation, place), region->kind};

		if (file && llvm_region_affects_lines(region) &&
		    llvm_line_counts_add(&file->lines, counted) < 0)
			return -ENOMEM;
	}
	LLVM_FOR_EACH_FUNCTION(function, evaluation->module->definitions, evaluation->definition)
		if (keep_changes_for_lines(evaluation, function) < 0)
			return -ENOMEM;
	return 0;
}

/*
 * Evaluates the current definition. It is called only if the sink wants at least one of the
 * definition's files. 0, -EBADMSG or -ENOMEM.
 */
static int evaluate_definition(struct evaluation *evaluation)
{
	if (evaluation->definition->has_namesake &&
	    warn(evaluation, "a function named",
		 "another function has that name, and the linker kept the lines of only one") < 0)
		return -ENOMEM;
	if (evaluation->definition->is_left_out)
		return 0;

	int r = compute_terms(evaluation);

	if (r < 0)
		return r;
	if (wants(evaluation, COVERAGE_LINE) && keep_regions_for_lines(evaluation) < 0)
		return -ENOMEM;
	if (!evaluation->files.current[evaluation->places.main_file])
		return 0;
	if (wants(evaluation, COVERAGE_FUNCTION) && emit_function(evaluation) < 0)
		return -ENOMEM;
	if (emit_regions_and_branches(evaluation) < 0)
		return -ENOMEM;
	/* A label has no bitmaps, so nothing is known of its conditions. */
	if (wants(evaluation, COVERAGE_CONDITION) && evaluation->input->bitmaps)
		return emit_conditions(evaluation);
	return 0;
}

/* Emits the lines of each current file that no later definition mentions. 0, -EFBIG or -ENOMEM. */
static int release_files(struct evaluation *evaluation)
{
	for (size_t i = 0; i < evaluation->files.current_count; i++) {
		struct llvm_open_file *file = evaluation->files.current[i];

		if (!file || --file->users_left)
			continue;

		struct llvm_line_output output = {evaluation->sink, file->key.handle,
						  evaluation->max_count, &evaluation->lines_left};
		int r = llvm_line_counts_emit(&file->lines, &output);

		llvm_line_counts_deinit(&file->lines);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Whether a report does without the current definition. 1, 0 or -ENOMEM. */
static int is_unwanted(struct evaluation *evaluation)
{
	const struct key_set *known = evaluation->sink->known;
	struct llvm_module *module = evaluation->module;

	if (evaluation->is_doctest) {
		const char *name = current_name(evaluation);

		if (!name || llvm_doctest_owns_function(name))
			return name ? 1 : -ENOMEM;
	}
	if (!known || !evaluation->definition->is_placeholder)
		return 0;

	struct llvm_covfun_entry entry =
		llvm_covfun_entry_at(module, evaluation->definition->offset);

	return llvm_objects_has_real_mapping(module, &entry, known);
}

/*
 * Makes the input's definition number `index` the current definition. Returns the result of
 * llvm_open_files_select(), which is 0 if nothing of the definition is wanted.
 */
static int select_definition(struct evaluation *evaluation, size_t index)
{
	const size_t *chosen = evaluation->input->definitions;

	evaluation->definition =
		&evaluation->module->definitions->items[chosen ? chosen[index] : index];
	evaluation->files.current_count = 0;

	int r = is_unwanted(evaluation);

	if (r != 0)
		return MIN(r, 0);
	return llvm_open_files_select(&evaluation->files, evaluation->definition);
}

/*
 * Goes over the definitions twice. The first pass counts the mentions of each file. The second pass
 * evaluates, and can then emit and free a file's regions right after its last mention. 0, -EFBIG or
 * -ENOMEM.
 */
static int evaluate_all(struct evaluation *evaluation)
{
	const struct llvm_evaluation_input *input = evaluation->input;
	const struct llvm_open_files *files = &evaluation->files;
	size_t count =
		input->definitions ? input->definition_count : input->module->definitions->count;

	for (size_t i = 0; i < count; i++) {
		if (select_definition(evaluation, i) == -ENOMEM)
			return -ENOMEM;
		for (size_t file = 0; file < files->current_count; file++)
			if (files->current[file])
				files->current[file]->users_left++;
	}
	for (size_t i = 0; i < count; i++) {
		int r = select_definition(evaluation, i);

		if (r > 0)
			r = evaluate_definition(evaluation);
		if (r == -EBADMSG)
			r = warn(evaluation, "the function", "its coverage mapping is damaged");
		if (r < 0)
			return r;
		r = release_files(evaluation);
		if (r < 0)
			return r;
	}
	return warn_of_the_rest(evaluation);
}

int llvm_evaluation_run(const struct llvm_evaluation_input *input, struct coverage_sink *sink,
			struct error *error)
{
	struct llvm_module *module = input->module;
	uint64_t max_lines = BASE_LINES + LINES_PER_BYTE * module->covfun.size;
	_cleanup_(evaluation_deinit) struct evaluation evaluation = {
		.input = input,
		.module = module,
		.sink = sink,
		.files = {.module = module, .sink = sink},
		.max_count = llvm_module_is_single_byte(module) ? 1 : UINT64_MAX,
		.lines_left = max_lines,
		.is_doctest = llvm_doctest_is_program(module->base.path),
		.mcdc = {.numbers_paths_by_mask = LLVM_VERSION(module->records.version_word) == 9,
			 .work_left = MAX_MCDC_WORK},
	};
	int r = evaluate_all(&evaluation);

	if (r == -EFBIG)
		return error_set(
			error, r,
			"the coverage mappings of %s span more lines than the limit of %llu",
			module->base.path, (unsigned long long)max_lines);
	return r < 0 ? error_no_memory(error) : 0;
}

int llvm_evaluation_of_tally(const struct tally *base, struct coverage_sink *sink,
			     struct error *error)
{
	const struct llvm_tally *tally = llvm_tally_of(base);
	struct llvm_evaluation_input input = {
		.module = tally->module,
		.counters = tally->counters,
		.bitmaps = tally->bitmaps,
		.adjustments = &base->adjustments,
	};
	int r = llvm_definitions_load(tally->module, error);

	if (r < 0)
		return r;
	return llvm_evaluation_run(&input, sink, error);
}
