#include "report/target.h"

#include <ctype.h>

#include "base/path.h"
#include "base/text.h"
#include "report/demangle.h"
#include "toolchain/source_path.h"

/* Counters or adjustments of one function, from index `first` up to but not including `end`. */
struct counter_range {
	uint64_t first;
	uint64_t end;
};

struct target {
	struct module *module;
	const struct place *place;
	struct counter_range *ranges; /* the counters that bear on the place, in rising order */
	size_t range_count;
	size_t range_capacity;

	/* The remaining fields are used for a line, which is evaluated as in a report. */
	struct coverage_sink sink;
	struct source_names *names;
	struct function_set functions;
	/* Set by evaluate(): whether the line has a count at all, and whether that is above 0. */
	bool is_code;
	bool has_run;
};

DEFINE_CLEANUP(struct target *, target_destroy)

int place_init(struct place *place, const char *text, struct error *error)
{
	const char *colon = strrchr(text, ':');
	uint64_t line;

	*place = (struct place){0};
	if (!colon || colon == text || !isdigit((unsigned char)colon[1])) {
		place->function = text;
		return 0;
	}
	if (text_to_u64(colon + 1, UINT32_MAX, &line) < 0 || !line)
		return error_set(error, -EINVAL, "'%s' is not the number of a line", colon + 1);

	_cleanup_free_ char *file = strndup(text, colon - text);

	if (!file)
		return error_no_memory(error);
	place->line = line;
	place->file = path_join(NULL, file);
	place->canonical_file = source_path_canonical(file);
	return place->file && place->canonical_file ? 0 : error_no_memory(error);
}

void place_deinit(struct place *place)
{
	free(place->file);
	free(place->canonical_file);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct counter_range *a = left, *b = right;

	return COMPARE(a->first, b->first);
}

/* Appends the ranges of the adjustments that belong to the counters listed so far. */
static int list_adjustments(struct target *target)
{
	const struct module *module = target->module;
	size_t count = target->range_count;

	if (ARRAY_RESERVE(target->ranges, target->range_capacity, 2 * count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		size_t function = module->toolchain->function_of(module, target->ranges[i].first);
		uint64_t first = adjustment_index(function, 0);

		target->ranges[target->range_count++] =
			(struct counter_range){first, first + (1ULL << ADJUSTMENT_DETAIL_BITS)};
	}
	if (count)
		qsort(target->ranges + count, count, sizeof(*target->ranges), compare_ranges);
	return 0;
}

/* Adds the counters of each function for which `choose` returns 1. 0 or -ENOMEM. */
static int list_ranges(struct target *target,
		       int (*choose)(struct target *target, size_t function, const void *context),
		       const void *context)
{
	const struct module *module = target->module;
	const struct toolchain *toolchain = module->toolchain;

	for (uint64_t first = 0, end; first < module->counter_count; first = end) {
		size_t function = toolchain->function_of(module, first);

		end = first + 1;
		while (end < module->counter_count &&
		       toolchain->function_of(module, end) == function)
			end++;

		int r = choose(target, function, context);

		if (r < 0)
			return r;
		if (!r)
			continue;
		r = ARRAY_RESERVE(target->ranges, target->range_capacity, target->range_count + 1);
		if (r < 0)
			return r;
		target->ranges[target->range_count++] = (struct counter_range){first, end};
	}
	return list_adjustments(target);
}

/*
 * Returns the last identifier in a function's name, to free(): "push" for "Stack::push(int)". A
 * mangled name contains that identifier too, so it serves as a quick filter. For an operator the
 * result is "", which filters nothing out.
 */
static char *last_identifier(const char *wanted)
{
	const char *end = wanted + strcspn(wanted, "(<"), *start = end;

	while (start > wanted && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
		start--;
	return strndup(start, strstr(wanted, "operator") ? 0 : end - start);
}

/*
 * Whether `wanted`, as FILE:FUNCTION, names the static function `name`. FILE may be just the last
 * components of the path in `name`.
 */
static bool matches_with_file(const char *name, const char *wanted)
{
	const char *bare = demangle_strip_file(name), *wanted_bare = demangle_strip_file(wanted);
	size_t file = bare - name, tail = wanted_bare - wanted;

	return tail > 1 && tail <= file && !strcmp(bare, wanted_bare) &&
	       !memcmp(bare - tail, wanted, tail - 1) && (tail == file || bare[-tail - 1] == '/');
}

/* Only the few names that contain `identifier` are demangled. */
static int has_wanted_name(struct target *target, size_t function, const void *identifier)
{
	const char *name = target->module->toolchain->function_name(target->module, function);
	const char *wanted = target->place->function;

	if (!name || !strstr(name, identifier))
		return 0;
	if (!strcmp(demangle_strip_file(name), wanted) || matches_with_file(name, wanted))
		return 1;

	_cleanup_free_ char *plain = demangle(name, true);

	return plain ? demangle_matches(plain, wanted) : -ENOMEM;
}

/* Returns 1 when the module has the place, 0 when it has not, or a negative errno. */
static int find_functions(struct target *target, struct error *error)
{
	_cleanup_free_ char *identifier = last_identifier(target->place->function);

	if (!identifier || list_ranges(target, has_wanted_name, identifier) < 0)
		return error_no_memory(error);
	return target->range_count != 0;
}

static int open_file(struct coverage_sink *sink, const struct source_name *name, void **file)
{
	struct target *target = CONTAINER_OF(sink, struct target, sink);
	_cleanup_(source_display_deinit) struct source_display display = {0};
	const struct place *place = target->place;

	if (source_names_get(target->names, target->module, name, &display) < 0)
		return -ENOMEM;

	bool is_wanted = path_has_tail(display.path, place->file) ||
			 path_has_tail(display.recorded, place->file) ||
			 !strcmp(display.path, place->canonical_file);

	/* JSON and the terminal each show some bytes of a name as '?'. */
	text_make_utf8(display.path);
	is_wanted |= path_has_tail(display.path, place->file);
	text_make_printable(display.path);
	is_wanted |= path_has_tail(display.path, place->file);
	*file = is_wanted ? target : NULL;
	return 0;
}

static int add_item(struct coverage_sink *sink _unused_, void *file, enum coverage_kind kind,
		    const struct coverage_item *item)
{
	struct target *target = file;

	if (kind == COVERAGE_LINE && item->line == target->place->line) {
		target->is_code = true;
		target->has_run |= item->count != 0;
	}
	return 0;
}

/* Most of what a module leaves out has nothing to do with the line that was asked about. */
static void ignore_warning(struct coverage_sink *sink _unused_, const char *text _unused_)
{
}

static int evaluate(struct target *target, const struct counts *counts, struct error *error)
{
	struct label_counts label = {counts, &target->functions};

	target->is_code = target->has_run = false;
	return target->module->toolchain->reporting->evaluate_label(target->module, &label,
								    &target->sink, error);
}

static int compare_indexes(const void *a, const void *b)
{
	return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

static int is_in_set(struct target *target, size_t function, const void *context _unused_)
{
	return bsearch(&function, target->functions.items, target->functions.count,
		       sizeof(function), compare_indexes) != NULL;
}

/* Returns the same as find_functions(). */
static int find_line(struct target *target, struct error *error)
{
	const struct toolchain_reporting *reporting = target->module->toolchain->reporting;

	if (!reporting->has_lines(target->module))
		return 0;

	int r = source_names_add_module(target->names, target->module, error);

	if (r < 0)
		return r;
	r = reporting->functions_at_line(target->module, &target->sink, target->place->line,
					 &target->functions, error);
	if (r < 0 || !target->functions.count)
		return r;
	/*
	 * An evaluation with no counts shows whether the line is code, and not just inside a
	 * function.
	 */
	r = evaluate(target, &(struct counts){0}, error);
	if (r < 0 || !target->is_code)
		return r;
	return list_ranges(target, is_in_set, NULL) < 0 ? error_no_memory(error) : 1;
}

int target_create(struct module *module, const struct place *place, struct source_names *names,
		  struct target **out, struct error *error)
{
	_cleanup_(target_destroy_p) struct target *target = calloc(1, sizeof(*target));

	if (!target)
		return error_no_memory(error);
	*target = (struct target){
		.module = module,
		.place = place,
		.sink = {COVERAGE_BIT(COVERAGE_LINE), open_file, add_item, ignore_warning},
		.names = names,
	};

	int r = place->function ? find_functions(target, error) : find_line(target, error);

	if (r < 0)
		return r;
	*out = r ? TAKE_PTR(target) : NULL;
	return 0;
}

void target_destroy(struct target *target)
{
	free(target->functions.items);
	free(target->ranges);
	free(target);
}

void target_filter(const struct target *target, struct counts *counts)
{
	size_t kept = 0;

	for (size_t i = 0, range = 0; i < counts->count && range < target->range_count;) {
		if (counts->items[i].index < target->ranges[range].first)
			i++;
		else if (counts->items[i].index >= target->ranges[range].end)
			range++;
		else
			counts->items[kept++] = counts->items[i++];
	}
	counts->count = kept;
}

int target_ran(struct target *target, const struct counts *counts, struct error *error)
{
	/* Any count shows that a function ran, even when it was entered before the label began. */
	if (target->place->function)
		return counts->count != 0;

	int r = evaluate(target, counts, error);

	return r < 0 ? r : target->has_run;
}
