#include "toolchain/gcov/evaluation.h"

#include <errno.h>

#include "toolchain/gcov/object_lines.h"
#include "toolchain/gcov/tally.h"

struct gcov_evaluation {
	struct gcov_module *module;
	struct coverage_sink *sink;
	bool is_label;
	const struct counts *adjustments;
	struct counts label_adjustments;
	struct gcov_object_lines lines;
	struct error *error;
};

static void evaluation_deinit(struct gcov_evaluation *evaluation)
{
	gcov_object_lines_deinit(&evaluation->lines);
	counts_deinit(&evaluation->label_adjustments);
}

/* Starts on an object, and returns its notes. Returns NULL for an object without notes. */
static const struct gcov_notes *start_object(struct gcov_evaluation *evaluation, size_t index)
{
	const struct gcov_notes *notes = gcov_module_notes(evaluation->module, index);

	if (notes)
		gcov_object_lines_start(&evaluation->lines, notes,
					evaluation->module->objects[index].path, evaluation->sink);
	return notes;
}

/* Finds a function in the notes of the object at hand. */
static int find_in_notes(struct gcov_evaluation *evaluation, const struct gcov_function *function,
			 const struct gcov_notes_function **out)
{
	*out = gcov_notes_function(evaluation->lines.sources.notes, &function->identity);
	if (!*out)
		return error_set(evaluation->error, -EBADMSG,
				 "the notes of %s lack one of its functions",
				 evaluation->module->objects[function->object].path);
	return 0;
}

/* Finds a function's array of one kind within `counters`, which are those of the whole module. */
static struct gcda_array slice(const struct gcov_module *module,
			       const struct gcov_function *function, enum gcov_kind kind,
			       const uint64_t *counters)
{
	const struct gcov_array *array = gcov_function_array(module, function, kind);

	if (!array)
		return (struct gcda_array){0};
	return (struct gcda_array){(const uint8_t *)(counters + array->first_counter), array->size};
}

static int evaluate_object(struct gcov_evaluation *evaluation, const struct gcov_object *object,
			   const struct gcov_notes *notes, const uint64_t *module_counters)
{
	const struct gcov_module *module = evaluation->module;
	_cleanup_free_ bool *is_added = calloc(notes->function_count + 1, sizeof(*is_added));
	/* Labels keep only the arcs. */
	struct gcov_function_counters counters = {.has_conditions = !evaluation->is_label};
	int r = 0;

	if (!is_added)
		return error_no_memory(evaluation->error);
	for (size_t i = 0; r == 0 && i < object->function_count; i++) {
		const struct gcov_function *function =
			&module->functions[object->first_function + i];
		const struct gcov_notes_function *described;

		if (!function->present)
			continue;
		r = find_in_notes(evaluation, function, &described);
		if (r < 0)
			return r;
		if (TAKE(is_added[described - notes->functions], true))
			return error_set(evaluation->error, -EBADMSG,
					 "%s has the function %s twice", object->path,
					 described->name);
		counters.arcs = slice(module, function, GCOV_ARCS, module_counters);
		counters.conditions = slice(module, function, GCOV_CONDITIONS, module_counters);
		counters.adjustments =
			adjustments_of(evaluation->adjustments, object->first_function + i);
		r = gcov_object_lines_add(&evaluation->lines, described, &counters,
					  evaluation->error);
	}

	/* Like gcov, list the functions that the compiler or the linker dropped, as never run. */
	counters = (struct gcov_function_counters){.is_discarded = true,
						   .has_conditions = counters.has_conditions};
	for (size_t i = 0; r == 0 && i < notes->function_count; i++)
		if (!is_added[i])
			r = gcov_object_lines_add(&evaluation->lines, &notes->functions[i],
						  &counters, evaluation->error);
	if (r < 0)
		return r;
	return gcov_object_lines_finish(&evaluation->lines, evaluation->error);
}

static void warn_of_missing_notes(struct gcov_evaluation *evaluation, const char *first,
				  size_t count)
{
	struct error warning;

	error_write(
		&warning, 0,
		"left out %zu of the %zu objects of %s, since their .gcno files were not found, "
		"such as that of %s; say where they are with --path-map or --binaries",
		count, evaluation->module->object_count, evaluation->module->base.path, first);
	evaluation->sink->warn(evaluation->sink, warning.text);
}

static int evaluate_module(struct gcov_evaluation *evaluation, const uint64_t *counters)
{
	const struct gcov_module *module = evaluation->module;
	const char *first_missing = NULL;
	size_t missing_count = 0;

	for (size_t i = 0; i < module->object_count; i++) {
		const struct gcov_notes *notes = start_object(evaluation, i);

		if (!notes) {
			if (missing_count++ == 0)
				first_missing = module->objects[i].path;
			continue;
		}

		int r = evaluate_object(evaluation, &module->objects[i], notes, counters);

		if (r < 0)
			return r;
	}
	if (missing_count)
		warn_of_missing_notes(evaluation, first_missing, missing_count);
	return 0;
}

int gcov_evaluate_tally(const struct tally *tally, struct coverage_sink *sink, struct error *error)
{
	_cleanup_(evaluation_deinit) struct gcov_evaluation evaluation = {
		.module = GCOV_MODULE(tally->module),
		.sink = sink,
		.adjustments = &tally->adjustments,
		.error = error};

	return evaluate_module(&evaluation, GCOV_TALLY(tally)->counted.counters);
}

/* Finds the array of arcs that a label's count belongs to. */
static int find_array(struct gcov_evaluation *evaluation, const struct count *count,
		      const struct gcov_array **out)
{
	*out = gcov_module_array_of(evaluation->module, count->index);
	if (!*out || (*out)->kind != GCOV_ARCS)
		return error_set(evaluation->error, -EBADMSG,
				 "a label's counts are not those of %s",
				 evaluation->module->base.path);
	return 0;
}

static int evaluate_whole_label(struct gcov_evaluation *evaluation, const struct counts *counts)
{
	_cleanup_free_ uint64_t *counters =
		calloc(evaluation->module->base.counter_count, sizeof(*counters));

	if (!counters)
		return error_no_memory(evaluation->error);
	for (size_t i = 0; i < counts->count; i++) {
		const struct gcov_array *array;

		if (is_adjustment(counts->items[i].index))
			continue;

		int r = find_array(evaluation, &counts->items[i], &array);

		if (r < 0)
			return r;
		counters[counts->items[i].index] += counts->items[i].value;
	}
	return evaluate_module(evaluation, counters);
}

/* The arc counters of some functions, end to end. */
struct chosen_counters {
	const struct function_set *functions;
	size_t *starts; /* of each function's counters, and then the end of the last */
	uint64_t *counters;
};

static void chosen_deinit(struct chosen_counters *chosen)
{
	free(chosen->starts);
	free(chosen->counters);
}

static int compare_indexes(const void *a, const void *b)
{
	return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

static int gather_counters(struct gcov_evaluation *evaluation, const struct counts *counts,
			   struct chosen_counters *chosen)
{
	const struct gcov_module *module = evaluation->module;
	const struct function_set *set = chosen->functions;

	chosen->starts = calloc(set->count + 1, sizeof(*chosen->starts));
	if (!chosen->starts)
		return error_no_memory(evaluation->error);
	for (size_t i = 0; i < set->count; i++) {
		const struct gcov_array *arcs =
			gcov_function_array(module, &module->functions[set->items[i]], GCOV_ARCS);

		chosen->starts[i + 1] = chosen->starts[i] + (arcs ? arcs->size : 0);
	}
	chosen->counters = calloc(chosen->starts[set->count] + 1, sizeof(*chosen->counters));
	if (!chosen->counters)
		return error_no_memory(evaluation->error);
	for (size_t i = 0; i < counts->count; i++) {
		const struct count *count = &counts->items[i];
		const struct gcov_array *array;

		if (is_adjustment(count->index))
			continue;

		int r = find_array(evaluation, count, &array);

		if (r < 0)
			return r;

		const size_t *found = bsearch(&(size_t){array->function}, set->items, set->count,
					      sizeof(*set->items), compare_indexes);

		if (found)
			chosen->counters[chosen->starts[found - set->items] + count->index -
					 array->first_counter] += count->value;
	}
	return 0;
}

/* Evaluates the chosen functions from `first` to `end`, which all belong to the current object. */
static int evaluate_chosen(struct gcov_evaluation *evaluation, const struct chosen_counters *chosen,
			   size_t first, size_t end)
{
	for (size_t i = first; i < end; i++) {
		const struct gcov_function *function =
			&evaluation->module->functions[chosen->functions->items[i]];
		struct gcov_function_counters counters = {
			.arcs.data = (const uint8_t *)(chosen->counters + chosen->starts[i]),
			.arcs.size = chosen->starts[i + 1] - chosen->starts[i],
			.adjustments = adjustments_of(evaluation->adjustments,
						      chosen->functions->items[i]),
		};
		const struct gcov_notes_function *described;

		if (!function->present)
			continue;

		int r = find_in_notes(evaluation, function, &described);

		if (r < 0)
			return r;
		r = gcov_object_lines_add(&evaluation->lines, described, &counters,
					  evaluation->error);
		if (r < 0)
			return r;
	}
	return gcov_object_lines_finish(&evaluation->lines, evaluation->error);
}

static int evaluate_part_of_label(struct gcov_evaluation *evaluation,
				  const struct label_counts *label)
{
	_cleanup_(chosen_deinit) struct chosen_counters chosen = {.functions = label->functions};
	const struct gcov_function *functions = evaluation->module->functions;
	const struct function_set *set = label->functions;
	int r = set->count ? gather_counters(evaluation, label->counts, &chosen) : 0;

	for (size_t first = 0, end = 0; r == 0 && first < set->count; first = end) {
		uint32_t object = functions[set->items[first]].object;

		while (end < set->count && functions[set->items[end]].object == object)
			end++;
		if (start_object(evaluation, object))
			r = evaluate_chosen(evaluation, &chosen, first, end);
	}
	return r;
}

int gcov_evaluate_label(struct module *module, const struct label_counts *label,
			struct coverage_sink *sink, struct error *error)
{
	_cleanup_(evaluation_deinit) struct gcov_evaluation evaluation = {
		.module = GCOV_MODULE(module), .sink = sink, .is_label = true, .error = error};

	for (size_t i = 0; i < label->counts->count; i++) {
		struct count count = label->counts->items[i];

		if (is_adjustment(count.index) &&
		    counts_append(&evaluation.label_adjustments, count.index, count.value) < 0)
			return error_no_memory(error);
	}
	counts_sort(&evaluation.label_adjustments);
	evaluation.adjustments = &evaluation.label_adjustments;
	if (label->functions)
		return evaluate_part_of_label(&evaluation, label);
	return evaluate_whole_label(&evaluation, label->counts);
}
