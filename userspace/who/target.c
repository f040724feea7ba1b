#include "who/target.h"

#include "who/function_names.h"
#include "who/probe.h"

/* Counters or adjustments of one function, from index `first` up to but not including `end`. */
struct counter_range {
	uint64_t first;
	uint64_t end;
	size_t function;
	/* The function's part of the target's `links`. */
	size_t first_link, end_link;
};

/* Says that a function is one of a probe's. */
struct link {
	size_t function;
	struct probe *probe;
};

struct target {
	struct line_reader reader;
	struct stretch_visitor visitor;
	struct function_set named; /* the functions that have the question's name */
	struct probe *probes;	   /* by file */
	size_t probe_count, probe_capacity;
	struct function_set probed; /* the functions of all the probes */
	struct link *links;	    /* by function */
	size_t link_count, link_capacity;

	struct counter_range *ranges; /* of both sets' functions, in rising order */
	size_t range_count, range_capacity;

	struct probe **touched; /* room for the probes in which one label has counts */
};

void target_destroy(struct target *target)
{
	for (size_t i = 0; i < target->probe_count; i++)
		probe_deinit(&target->probes[i]);
	free(target->probes);
	line_reader_deinit(&target->reader);
	function_set_deinit(&target->named);
	function_set_deinit(&target->probed);
	free(target->ranges);
	free(target->links);
	free(target->touched);
	free(target);
}

static int add_probe(struct target *target, struct question_file *file, const struct spot *spot)
{
	for (size_t i = target->probe_count; i-- && target->probes[i].file == file;)
		if (!memcmp(&target->probes[i].scope, &spot->scope, sizeof(spot->scope)))
			return 0;
	if (ARRAY_RESERVE(target->probes, target->probe_capacity, target->probe_count + 1) < 0)
		return -ENOMEM;
	target->probes[target->probe_count++] = (struct probe){
		.file = file, .scope = spot->scope, .is_function = spot->is_in_function};
	return 0;
}

static int visit_stretch(struct stretch_visitor *visitor, const struct stretch *stretch)
{
	struct target *target = CONTAINER_OF(visitor, struct target, visitor);

	for (size_t i = 0; i < target->probe_count; i++)
		if (target->probes[i].file == stretch->file &&
		    probe_add_stretch(&target->probes[i], stretch) < 0)
			return -ENOMEM;
	return 0;
}

static int link_probe(struct target *target, struct probe *probe)
{
	if (ARRAY_RESERVE(target->links, target->link_capacity,
			  target->link_count + probe->functions.count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < probe->functions.count; i++) {
		target->links[target->link_count++] =
			(struct link){probe->functions.items[i], probe};
		if (function_set_add(&target->probed, probe->functions.items[i]) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int compare_links(const void *left, const void *right)
{
	const struct link *a = left, *b = right;

	return COMPARE(a->function, b->function);
}

static int prepare_probes(struct target *target, struct error *error)
{
	for (size_t i = 0; i < target->probe_count; i++) {
		struct probe *probe = &target->probes[i];
		int r = probe_prepare(probe, &target->reader, error);

		if (r < 0)
			return r;
		if (probe->wanted_count && link_probe(target, probe) < 0)
			return error_no_memory(error);
	}
	if (target->link_count)
		qsort(target->links, target->link_count, sizeof(*target->links), compare_links);
	function_set_sort(&target->probed);
	return 0;
}

static int find_lines(struct target *target, struct question *question, struct error *error)
{
	struct line_reader *reader = &target->reader;

	for (size_t i = 0; i < question->file_count; i++)
		for (size_t j = 0; j < question->files[i].spots.count; j++)
			if (add_probe(target, &question->files[i],
				      &question->files[i].spots.items[j]) < 0)
				return error_no_memory(error);
	if (!target->probe_count ||
	    !reader->module->toolchain->reporting->has_lines(reader->module))
		return 0;

	/* Listing a module's sources is slow, and the run has done it unless it is an old one. */
	int r = reader->names->is_stored
			? 0
			: source_names_add_module(reader->names, reader->module, error);

	if (r < 0)
		return r;
	r = line_reader_list_stretches(reader, &target->visitor, error);
	if (r < 0)
		return r;
	return prepare_probes(target, error);
}

static int add_range(struct target *target, uint64_t first, uint64_t end, size_t function)
{
	struct counter_range range = {first, end, function, 0, 0};

	if (ARRAY_RESERVE(target->ranges, target->range_capacity, target->range_count + 1) < 0)
		return -ENOMEM;
	while (range.first_link < target->link_count &&
	       target->links[range.first_link].function < function)
		range.first_link++;
	range.end_link = range.first_link;
	while (range.end_link < target->link_count &&
	       target->links[range.end_link].function == function)
		range.end_link++;
	target->ranges[target->range_count++] = range;
	return 0;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct counter_range *a = left, *b = right;

	return COMPARE(a->first, b->first);
}

/* Appends the ranges of the adjustments that belong to the counters listed so far. */
static int list_adjustments(struct target *target)
{
	size_t count = target->range_count;

	for (size_t i = 0; i < count; i++) {
		size_t function = target->ranges[i].function;
		uint64_t first = adjustment_index(function, 0);

		if (add_range(target, first, first + (1ULL << ADJUSTMENT_DETAIL_BITS), function) <
		    0)
			return -ENOMEM;
	}
	if (count)
		qsort(target->ranges + count, count, sizeof(*target->ranges), compare_ranges);
	return 0;
}

/* Lists the counters of the probed functions and of those called `wanted`, which may be NULL. */
static int list_ranges(struct target *target, const char *wanted)
{
	struct module *module = target->reader.module;
	const struct toolchain *toolchain = module->toolchain;
	_cleanup_free_ char *identifier = wanted ? function_names_identifier(wanted) : NULL;

	if (wanted && !identifier)
		return -ENOMEM;
	for (uint64_t first = 0, end; first < module->counter_count; first = end) {
		size_t function = toolchain->function_of(module, first);
		int is_named =
			wanted ? function_names_match(toolchain->function_name(module, function),
						      wanted, identifier)
			       : 0;

		end = first + 1;
		while (end < module->counter_count &&
		       toolchain->function_of(module, end) == function)
			end++;
		if (is_named < 0 || (is_named && function_set_add(&target->named, function) < 0))
			return -ENOMEM;
		if ((is_named || function_set_has(&target->probed, function)) &&
		    add_range(target, first, end, function) < 0)
			return -ENOMEM;
	}
	function_set_sort(&target->named);
	return list_adjustments(target);
}

int target_create(struct module *module, struct question *question, struct source_names *names,
		  struct target **out, struct error *error)
{
	_cleanup_(target_destroy_p) struct target *target = calloc(1, sizeof(*target));

	*out = NULL;
	if (!target)
		return error_no_memory(error);
	target->reader =
		(struct line_reader){.module = module, .names = names, .question = question};
	target->visitor.visit = visit_stretch;

	int r = find_lines(target, question, error);

	if (r < 0 || (!question->function && !target->probed.count))
		return r;
	if (list_ranges(target, question->function) < 0 ||
	    !(target->touched = calloc(target->probe_count + 1, sizeof(struct probe *))))
		return error_no_memory(error);
	if (target->named.count || target->probed.count)
		*out = TAKE_PTR(target);
	return 0;
}

int target_read_counts(const struct target *target, struct label_record *record,
		       struct counts *counts, struct error *error)
{
	/* A copy on the stack stays in registers, and this loop runs for every stored count. */
	struct label_record copy = *record;
	const struct counter_range *range = target->ranges;
	size_t ranges_left = target->range_count;

	for (struct count count; ranges_left && labels_next_count(&copy, &count);) {
		if (count.index < range->first)
			continue;
		for (; ranges_left && count.index >= range->end; ranges_left--)
			range++;
		if (ranges_left && count.index >= range->first &&
		    counts_append(counts, count.index, count.value) < 0)
			return error_no_memory(error);
	}
	*record = copy;
	return cursor_check(&record->counts, error);
}

/*
 * Hands each probe its share of the counts, and sets *touched to how many got any. Returns 1 as
 * soon as a named function has a count, even one from before the label began; otherwise 0 or
 * -ENOMEM.
 */
static int divide_counts(struct target *target, const struct counts *counts, size_t *touched)
{
	const struct counter_range *range = target->ranges;

	for (size_t i = 0; i < counts->count;) {
		struct count_range own = {&counts->items[i], NULL};

		while (own.next->index >= range->end)
			range++;
		while (i < counts->count && counts->items[i].index < range->end)
			i++;
		own.end = counts->items + i;
		if (function_set_has(&target->named, range->function))
			return 1;
		for (size_t link = range->first_link; link < range->end_link; link++) {
			struct probe *probe = target->links[link].probe;

			if (!probe->share.functions.count)
				target->touched[(*touched)++] = probe;
			if (probe_add_share(probe, range->function, own) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

int target_ran(struct target *target, const struct counts *counts, bool is_rough,
	       struct error *error)
{
	size_t touched = 0;
	int r = divide_counts(target, counts, &touched);

	if (r < 0)
		return error_no_memory(error);
	for (size_t i = 0; i < touched; i++) {
		if (r == 0)
			r = probe_test(target->touched[i], &target->reader, is_rough, error);
		probe_clear_share(target->touched[i]);
	}
	return r;
}

/* Adds the counts of the last reading to each wanted range's `surplus`, or takes them away. */
static void add_surplus(struct target *target, int sign)
{
	for (size_t i = 0; i < target->probe_count; i++)
		probe_add_surplus(&target->probes[i], &target->reader, sign);
}

int target_find_unlabelled(struct target *target, const struct tally *total,
			   const struct counts *labelled, struct error *error)
{
	int r = line_reader_read_tally(&target->reader, total, error);

	if (r < 0)
		return r;
	add_surplus(target, 1);
	r = line_reader_read_label(&target->reader,
				   &(struct label_counts){labelled, &target->probed}, error);
	if (r < 0)
		return r;
	add_surplus(target, -1);
	for (const struct probe *probe = target->probes;
	     probe < target->probes + target->probe_count; probe++)
		for (size_t i = 0; i < probe->wanted_count; i++)
			probe->wanted[i].spot->ran_unlabelled |=
				(int64_t)probe->wanted[i].surplus > 0;
	return 0;
}
