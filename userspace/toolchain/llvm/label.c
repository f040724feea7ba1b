#include "toolchain/llvm/label.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/llvm/evaluation.h"
#include "toolchain/llvm/open_files.h"

/* The part of a label that is to be evaluated. */
struct label_part {
	struct function_set definitions;
	struct function_set functions; /* of those definitions */
	struct counts counts;
};

static void label_part_deinit(struct label_part *part)
{
	free(part->definitions.items);
	free(part->functions.items);
	free(part->counts.items);
}

/* Starts after `function_count`, which llvm_module_function_of() returns for padding. */
static size_t first_counterless_index(const struct llvm_module *module)
{
	return module->function_count + 1;
}

/* The definition that an item of a function_set stands for, or LLVM_NONE. */
static size_t definition_of(const struct llvm_module *module, size_t function)
{
	size_t counterless = function - first_counterless_index(module);

	if (function < module->function_count)
		return module->definitions->memberships[function].definition;
	return counterless < module->definitions->count ? counterless : LLVM_NONE;
}

/* Sets the part's definitions to those of `wanted`, and its functions to all their copies. */
static int select_functions(const struct llvm_module *module, const struct function_set *wanted,
			    struct label_part *part)
{
	const struct llvm_definitions *definitions = module->definitions;

	for (size_t i = 0; i < wanted->count; i++) {
		size_t definition = definition_of(module, wanted->items[i]);

		if (definition != LLVM_NONE && function_set_add(&part->definitions, definition) < 0)
			return -ENOMEM;
	}
	function_set_sort(&part->definitions);
	for (size_t i = 0; i < part->definitions.count; i++)
		LLVM_FOR_EACH_FUNCTION(function, definitions,
				       &definitions->items[part->definitions.items[i]])
			if (function_set_add(&part->functions, function) < 0)
				return -ENOMEM;
	function_set_sort(&part->functions);
	return 0;
}

/* Whether a counter belongs to any of `functions`, which must be sorted and not empty. */
static bool is_counter_of(const struct llvm_module *module, const struct function_set *functions,
			  uint64_t counter)
{
	const size_t *found = functions->items;

	for (size_t left = functions->count; left > 1; left -= left / 2)
		if (module->functions[found[left / 2]].first_counter <= counter)
			found += left / 2;
	return counter - module->functions[*found].first_counter <
	       module->functions[*found].counter_count;
}

/* Copies the counts that the evaluation will need. 0, -EBADMSG or -ENOMEM. */
static int select_counts(const struct llvm_module *module, const struct label_counts *label,
			 struct label_part *part)
{
	struct counts *out = &part->counts;

	if (label->functions && !part->functions.count)
		return 0;
	for (size_t i = 0; i < label->counts->count; i++) {
		struct count count = label->counts->items[i];

		/* A label has few adjustments, so they are all kept. */
		if (!is_adjustment(count.index)) {
			if (count.index >= module->base.counter_count)
				return -EBADMSG;
			if (label->functions &&
			    !is_counter_of(module, &part->functions, count.index))
				continue;
		}
		if (ARRAY_RESERVE(out->items, out->capacity, out->count + 1) < 0)
			return -ENOMEM;
		out->items[out->count++] = count;
	}
	counts_sort(out);
	return 0;
}

int llvm_label_evaluate(struct module *base, const struct label_counts *label,
			struct coverage_sink *sink, struct error *error)
{
	struct llvm_module *module = llvm_module_of(base);
	_cleanup_(label_part_deinit) struct label_part part = {0};
	int r = llvm_definitions_load(module, error);

	if (r < 0)
		return r;
	if (label->functions && select_functions(module, label->functions, &part) < 0)
		return error_no_memory(error);
	if (label->functions && !part.definitions.count)
		return 0;
	r = select_counts(module, label, &part);
	if (r == -EBADMSG)
		return error_set(error, r, "the counts are not those of %s", base->path);
	if (r < 0)
		return error_no_memory(error);

	struct llvm_evaluation_input input = {
		.module = module,
		.counts = &part.counts,
		.adjustments = &part.counts,
		.definitions = part.definitions.items,
		.definition_count = part.definitions.count,
	};

	return llvm_evaluation_run(&input, sink, error);
}

/* Visits `stretch` once for each function of the definition at `index`. */
static int visit_functions(const struct llvm_module *module, size_t index, struct stretch stretch,
			   struct stretch_visitor *visitor)
{
	const struct llvm_definition *definition = &module->definitions->items[index];

	stretch.function = first_counterless_index(module) + index;
	if (definition->first_function == LLVM_NONE)
		return visitor->visit(visitor, &stretch);
	LLVM_FOR_EACH_FUNCTION(function, module->definitions, definition) {
		stretch.function = function;
		if (visitor->visit(visitor, &stretch) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Visits the regions of a definition in the files that the sink wants. 0, -EBADMSG or -ENOMEM. */
static int visit_definition(struct llvm_open_files *files, struct llvm_mapping *mapping,
			    size_t index, struct stretch_visitor *visitor)
{
	const struct llvm_definition *definition = &files->module->definitions->items[index];
	int r = llvm_open_files_select(files, definition);

	if (r <= 0)
		return r;
	r = llvm_mapping_decode(mapping,
				llvm_covfun_entry_at(files->module, definition->offset).encoded, 0);
	if (r < 0)
		return r;
	r = llvm_mapping_decode_regions(mapping);
	for (size_t i = 0; r == 0 && i < mapping->region_count; i++) {
		const struct llvm_region *region = &mapping->regions[i];
		const struct llvm_open_file *file = files->current[region->file];

		if (file && llvm_region_affects_lines(region))
			r = visit_functions(files->module, index,
					    (struct stretch){.file = file->key.handle,
							     .first_line = LLVM_LINE(region->start),
							     .last_line = LLVM_LINE(region->end)},
					    visitor);
	}
	return r;
}

int llvm_label_list_stretches(struct module *base, struct coverage_sink *sink,
			      struct stretch_visitor *visitor, struct error *error)
{
	struct llvm_module *module = llvm_module_of(base);
	_cleanup_(llvm_open_files_deinit) struct llvm_open_files files = {.module = module,
									  .sink = sink};
	_cleanup_(llvm_mapping_deinit) struct llvm_mapping mapping = {0};
	int r = llvm_definitions_load(module, error);

	if (r < 0)
		return r;
	/* -EBADMSG is ignored: evaluation leaves a damaged mapping out, so it affects no line. */
	for (size_t i = 0; i < module->definitions->count; i++)
		if (visit_definition(&files, &mapping, i, visitor) == -ENOMEM)
			return error_no_memory(error);
	return 0;
}
