#include "who/target.h"

#include "who/function_names.h"
#include "who/probe.h"

/* Counters or adjustments of one function, from index `first` up to but not including `end`. */
struct counter_range {
	uint64_t first;
	uint64_t end;
	size_t function;
};

struct target {
	struct line_reader reader;
	struct stretch_visitor visitor;
	struct function_set named; /* the functions that have the question's name */
	struct probe *probes;	   /* by file */
	size_t probe_count, probe_capacity;
	struct function_set probed; /* the functions of all the probes */

	struct counter_range *ranges; /* of both sets' functions, in rising order */
	size_t range_count, range_capacity;

	/* For the label at hand: its counts in each range that has any. */
	struct range_share {
		struct count_range counts;
		size_t function;
	} * shares;
	size_t share_count;
	struct probe_share probe_share;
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
	free(target->shares);
	counts_deinit(&target->probe_share.counts);
	function_set_deinit(&target->probe_share.functions);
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
	struct line_range lines = {stretch->first_line, stretch->last_line};

	for (size_t i = 0; i < target->probe_count; i++) {
		struct probe *probe = &target->probes[i];
		struct function_set *set = &probe->functions;

		if (probe->file != stretch->file || !line_range_overlaps(probe->scope, lines) ||
		    (set->count && set->items[set->count - 1] == stretch->function))
			continue;
		if (function_set_add(set, stretch->function) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int prepare_probes(struct target *target, struct error *error)
{
	for (size_t i = 0; i < target->probe_count; i++) {
		struct probe *probe = &target->probes[i];
		int r = probe_prepare(probe, &target->reader, error);

		if (r < 0)
			return r;
		for (size_t j = 0; probe->wanted_count && j < probe->functions.count; j++)
			if (function_set_add(&target->probed, probe->functions.items[j]) < 0)
				return error_no_memory(error);
	}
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

static int add_range(struct target *target, struct counter_range range)
{
	if (ARRAY_RESERVE(target->ranges, target->range_capacity, target->range_count + 1) < 0)
		return -ENOMEM;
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

		if (add_range(target, (struct counter_range){
					      first, first + (1ULL << ADJUSTMENT_DETAIL_BITS),
					      function}) < 0)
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
		    add_range(target, (struct counter_range){first, end, function}) < 0)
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
	    !(target->shares = calloc(target->range_count + 1, sizeof(*target->shares))))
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
		for (; ranges_left && count.index >= range->end; ranges_left--)
			range++;
		if (ranges_left && count.index >= range->first &&
		    counts_append(counts, count.index, count.value) < 0)
			return error_no_memory(error);
	}
	*record = copy;
	return cursor_check(&record->counts, error);
}

static void divide_counts(struct target *target, const struct counts *counts)
{
	const struct counter_range *range = target->ranges;

	target->share_count = 0;
	for (size_t i = 0; i < counts->count;) {
		const struct count *first = &counts->items[i];

		while (first->index >= range->end)
			range++;
		while (i < counts->count && counts->items[i].index < range->end)
			i++;
		target->shares[target->share_count++] =
			(struct range_share){{first, counts->items + i}, range->function};
	}
}

/* Sets `probe_share` to the part of the label at hand that lies in `functions`. */
static int gather(struct target *target, const struct function_set *functions)
{
	struct probe_share *out = &target->probe_share;

	out->counts.count = out->functions.count = 0;
	for (size_t i = 0; i < target->share_count; i++) {
		const struct range_share *share = &target->shares[i];

		if (!function_set_has(functions, share->function))
			continue;
		if (function_set_add(&out->functions, share->function) < 0)
			return -ENOMEM;
		for (const struct count *count = share->counts.next; count < share->counts.end;
		     count++)
			if (counts_append(&out->counts, count->index, count->value) < 0)
				return -ENOMEM;
	}
	function_set_sort(&out->functions);
	return 0;
}

int target_ran(struct target *target, const struct counts *counts, bool is_rough,
	       struct error *error)
{
	int r = 0;

	divide_counts(target, counts);
	/* Any count shows that a function ran, even when it was entered before the label began. */
	for (size_t i = 0; i < target->share_count; i++)
		if (function_set_has(&target->named, target->shares[i].function))
			return 1;
	target->probe_share.is_rough = is_rough;
	for (size_t i = 0; r == 0 && target->share_count && i < target->probe_count; i++) {
		struct probe *probe = &target->probes[i];

		if (!probe->wanted_count)
			continue;
		if (gather(target, &probe->functions) < 0)
			return error_no_memory(error);
		r = probe_test(probe, &target->reader, &target->probe_share, error);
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
