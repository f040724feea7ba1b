#include "report/html/label_functions.h"

#include <errno.h>

#include "base/array.h"

struct function_span {
	uintptr_t file;
	uint64_t start, end; /* a line in the upper half, and a column in the lower */
	size_t function;
};

struct function_nest {
	size_t outer, inner;
};

/* Takes the one function that is being evaluated. */
struct span_sink {
	struct coverage_sink sink;
	struct coverage_sink *files;
	struct label_functions *functions;
	size_t function;
	bool lacks_ends; /* the toolchain knows no columns, and adds up functions' lines instead */
};

static int open_file(struct coverage_sink *sink, const struct source_name *name, void **file)
{
	struct coverage_sink *files = CONTAINER_OF(sink, struct span_sink, sink)->files;

	return files->open_file(files, name, file);
}

static int add_span(struct coverage_sink *sink, void *file, enum coverage_kind kind,
		    const struct coverage_item *item)
{
	struct span_sink *spans = CONTAINER_OF(sink, struct span_sink, sink);
	struct label_functions *functions = spans->functions;

	if (kind != COVERAGE_FUNCTION)
		return 0;
	if (!item->end_column) {
		spans->lacks_ends = true;
		return 0;
	}
	if (ARRAY_RESERVE(functions->spans, functions->span_capacity, functions->span_count + 1) <
	    0)
		return -ENOMEM;
	functions->spans[functions->span_count++] = (struct function_span){
		.file = (uintptr_t)file,
		.start = (uint64_t)item->line << 32 | item->column,
		.end = (uint64_t)item->end_line << 32 | item->end_column,
		.function = spans->function,
	};
	return 0;
}

static int find_spans(struct label_functions *functions, struct coverage_sink *files,
		      struct error *error)
{
	struct module *module = functions->module;
	struct span_sink spans = {
		.sink = {.kinds = COVERAGE_BIT(COVERAGE_FUNCTION),
			 .open_file = open_file,
			 .add_item = add_span,
			 .warn = files->warn},
		.files = files,
		.functions = functions,
		.function = SIZE_MAX,
	};
	struct function_set one = {&spans.function, 1, 1};
	struct label_counts nothing = {&(struct counts){0}, &one};

	for (uint64_t counter = 0; counter < module->counter_count && !spans.lacks_ends;
	     counter++) {
		size_t function = module->toolchain->function_of(module, counter);

		if (function == spans.function || function == SIZE_MAX)
			continue;
		spans.function = function;

		int r = module->toolchain->reporting->evaluate_label(module, &nothing, &spans.sink,
								     error);

		if (r < 0)
			return r;
	}
	return 0;
}

static int compare_spans(const void *left, const void *right)
{
	const struct function_span *a = left, *b = right;

	return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->start, b->start);
}

static int compare_nests(const void *left, const void *right)
{
	const struct function_nest *a = left, *b = right;

	return COMPARE(a->outer, b->outer);
}

static int add_nest(struct label_functions *functions, size_t outer, size_t inner)
{
	if (ARRAY_RESERVE(functions->nests, functions->nest_capacity, functions->nest_count + 1) <
	    0)
		return -ENOMEM;
	functions->nests[functions->nest_count++] = (struct function_nest){outer, inner};
	return 0;
}

/*
 * Spans with one start are a template's instances. They do not lie inside each other, and of the
 * instances of an inner function one is enough to take its lines from the outer one.
 */
static int find_nests(struct label_functions *functions)
{
	const struct function_span *end = functions->spans + functions->span_count;
	_cleanup_free_ const struct function_span **distinct =
		calloc(functions->span_count, sizeof(*distinct));
	size_t count = 0, later = 0;

	if (!distinct)
		return -ENOMEM;
	qsort(functions->spans, functions->span_count, sizeof(*functions->spans), compare_spans);
	for (const struct function_span *span = functions->spans; span < end; span++)
		if (!count || compare_spans(distinct[count - 1], span) != 0)
			distinct[count++] = span;
	for (const struct function_span *outer = functions->spans; outer < end; outer++) {
		while (later < count && compare_spans(distinct[later], outer) <= 0)
			later++;
		for (size_t i = later; i < count && distinct[i]->file == outer->file &&
				       distinct[i]->start < outer->end;
		     i++)
			if (add_nest(functions, outer->function, distinct[i]->function) < 0)
				return -ENOMEM;
	}
	if (functions->nest_count)
		qsort(functions->nests, functions->nest_count, sizeof(*functions->nests),
		      compare_nests);
	return 0;
}

int label_functions_init(struct label_functions *functions, struct module *module,
			 struct coverage_sink *sink, struct error *error)
{
	functions->module = module;
	/* A counter that no function owns gives SIZE_MAX, and so leaves the limit at 0. */
	for (uint64_t end = module->counter_count; end && !functions->function_limit; end--)
		functions->function_limit = module->toolchain->function_of(module, end - 1) + 1;

	int r = find_spans(functions, sink, error);

	if (r < 0 || !functions->span_count)
		return r;
	return find_nests(functions) < 0 ? error_no_memory(error) : 0;
}

void label_functions_deinit(struct label_functions *functions)
{
	free(functions->spans);
	free(functions->nests);
	function_set_deinit(&functions->chosen);
}

static int choose_with_inner(struct label_functions *functions, size_t function)
{
	size_t low = 0, high = functions->nest_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions->nests[middle].outer < function)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < functions->nest_count && functions->nests[low].outer == function; low++)
		if (function_set_add(&functions->chosen, functions->nests[low].inner) < 0)
			return -ENOMEM;
	return function_set_add(&functions->chosen, function);
}

int label_functions_choose(struct label_functions *functions, const struct counts *counts)
{
	const struct module *module = functions->module;
	struct function_set *chosen = &functions->chosen;
	size_t previous = SIZE_MAX;

	chosen->count = 0;
	for (size_t i = 0; i < counts->count; i++) {
		uint64_t index = counts->items[i].index;
		size_t function = adjustment_function(index);

		if (index < module->counter_count)
			function = module->toolchain->function_of(module, index);
		else if (!is_adjustment(index))
			return -EBADMSG;
		if (function >= functions->function_limit)
			return -EBADMSG;
		if (function != previous && choose_with_inner(functions, function) < 0)
			return -ENOMEM;
		previous = function;
	}
	function_set_sort(chosen);
	return 0;
}
