#include "toolchain/gcov/total.h"

#include <errno.h>

#include "base/array.h"
#include "base/cleanup.h"

static uint64_t gain(enum gcov_rule rule, uint64_t now, uint64_t before)
{
	switch (rule) {
	case GCOV_SUM:
		return now - before;
	case GCOV_BITS:
		return now & ~before;
	case GCOV_LEAST:
		return now == before ? 0 : now;
	case GCOV_VALUES:
		now = gcov_values_total(now);
		before = gcov_values_total(before);
		break;
	case GCOV_COUNT:
		break;
	}
	/* A count below its baseline was reset on the way. */
	return now >= before ? now - before : now;
}

int gcov_changes_find(struct gcov_changes *changes, const struct gcov_module *module,
		      const struct part *part, const struct snapshot *now,
		      const struct snapshot *before)
{
	const struct gcov_array *array = module->arrays, *end = array + module->array_count;
	size_t earlier = 0, earlier_count = before ? before->count : 0;

	if (part)
		array += module->objects[part - module->base.parts].lowest_array;
	changes->count = changes->highest_arc = 0;
	if (ARRAY_RESERVE(changes->items, changes->capacity, now->count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < now->count; i++) {
		struct word word = now->words[i];

		if (word.address >= array->address + array->size * 8UL)
			array = gcov_module_seek(module, array, word.address);
		if (array == end)
			break;

		uint64_t offset = (word.address - array->address) / 8, old = 0;

		if (word.address < array->address ||
		    (array->rule == GCOV_VALUES && offset % GCOV_SITE_WORDS))
			continue;
		while (earlier < earlier_count && before->words[earlier].address < word.address)
			earlier++;
		if (earlier < earlier_count && before->words[earlier].address == word.address)
			old = before->words[earlier].value;

		struct gcov_change change = {gain(array->rule, word.value, old),
					     array->first_counter + offset, array->kind,
					     array->rule};

		if (change.kind == GCOV_ARCS)
			changes->highest_arc = MAX(changes->highest_arc, change.value);
		if (change.value)
			changes->items[changes->count++] = change;
	}
	return 0;
}

void gcov_total_deinit(struct gcov_total *total)
{
	free(total->counters);
	free(total->lists);
	free(total->runs);
	*total = (struct gcov_total){0};
}

int gcov_total_prepare(struct gcov_total *total, const struct gcov_module *module)
{
	if (total->counters)
		return 0;
	total->counters = calloc(module->base.counter_count, sizeof(*total->counters));
	total->runs = calloc(module->object_count + 1, sizeof(*total->runs));
	if (total->counters && total->runs)
		return 0;
	gcov_total_deinit(total);
	return -ENOMEM;
}

int gcov_total_copy(struct gcov_total *copy, const struct gcov_total *total,
		    const struct gcov_module *module)
{
	if (!total->counters)
		return 0;
	if (gcov_total_prepare(copy, module) < 0 ||
	    ARRAY_RESERVE(copy->lists, copy->list_capacity, total->list_count) < 0)
		return -ENOMEM;
	memcpy(copy->counters, total->counters, module->base.counter_count * 8);
	memcpy(copy->runs, total->runs, (module->object_count + 1) * sizeof(*total->runs));
	if (total->list_count)
		memcpy(copy->lists, total->lists, total->list_count * sizeof(*total->lists));
	copy->list_count = total->list_count;
	return 0;
}

void gcov_total_add(struct gcov_total *total, const struct gcov_changes *changes)
{
	for (size_t i = 0; i < changes->count; i++) {
		const struct gcov_change *change = &changes->items[i];
		uint64_t *counter = &total->counters[change->counter];

		*counter = gcov_combine(change->rule, *counter, change->value);
	}
}

void gcov_total_add_run(struct gcov_total *total, const struct gcov_module *module, int object,
			uint64_t highest_arc)
{
	struct gcov_runs *runs =
		&total->runs[object == GCOV_ALL_OBJECTS ? module->object_count : (size_t)object];

	runs->count++;
	runs->sum_max += highest_arc;
}

int gcov_total_add_list(struct gcov_total *total, uint32_t counter,
			const struct gcov_values *values)
{
	uint64_t *link = &total->counters[counter + 1];

	total->counters[counter] += values->total;
	if (!values->count && !values->dropped)
		return 0;
	if (!*link) {
		if (ARRAY_RESERVE(total->lists, total->list_capacity, total->list_count + 1) < 0)
			return -ENOMEM;
		total->lists[total->list_count] = (struct gcov_values){0};
		*link = ++total->list_count;
	}
	gcov_values_add(&total->lists[*link - 1], values);
	return 0;
}

static int add_array(struct gcov_total *total, const struct gcov_array *array,
		     const struct gcda_array *stored)
{
	struct cursor sites = gcda_array_cursor(stored, "");
	uint64_t *counters = total->counters + array->first_counter;

	for (size_t i = 0; array->rule != GCOV_VALUES && i < array->size; i++)
		counters[i] = gcov_combine(array->rule, counters[i], gcda_word(stored, i));
	for (size_t i = 0; array->rule == GCOV_VALUES && i < array->size; i += GCOV_SITE_WORDS) {
		struct gcov_values values;

		gcov_values_read(&values, &sites);
		if (gcov_total_add_list(total, array->first_counter + i, &values) < 0)
			return -ENOMEM;
	}
	return 0;
}

int gcov_total_add_image(struct gcov_total *total, const struct gcov_module *module, size_t object,
			 const struct buffer *image, const char *name, struct error *error)
{
	const struct gcov_function *function =
		module->functions + module->objects[object].first_function;
	_cleanup_(buffer_deinit) struct buffer sound = {0};
	struct gcda_function stored;
	struct gcda_reader reader;

	if (gcov_total_encode(&(struct gcov_total){0}, module, object, &sound) < 0)
		return error_no_memory(error);

	int r = gcda_reader_init(&reader, name, image, error);

	if (r < 0)
		return r;
	/* A merge with an image of zeros checks that the image has the object's shape. */
	r = gcda_merge(&sound, image, GCDA_ADD, name, error);
	if (r < 0)
		return r;
	r = gcda_reader_init(&reader, name, &sound, error);
	if (r < 0)
		return r;
	total->runs[object].count += reader.header.runs;
	total->runs[object].sum_max += reader.header.sum_max;
	for (; (r = gcda_read_function(&reader, &stored, error)) > 0; function++) {
		for (size_t i = 0; i < function->array_count; i++) {
			const struct gcov_array *array =
				&module->arrays[module->by_function[function->first_array + i]];

			if (add_array(total, array, &stored.arrays[array->kind]) < 0)
				return error_no_memory(error);
		}
	}
	return r;
}

static void encode_array(const struct gcov_total *total, const struct gcov_format *format,
			 enum gcov_kind kind, const struct gcov_array *array, struct buffer *image)
{
	const uint64_t *counters =
		array && total->counters ? total->counters + array->first_counter : NULL;

	if (!array || array->rule != GCOV_VALUES) {
		gcda_write_array(
			image, format, kind,
			&(struct gcda_array){(const uint8_t *)counters, array ? array->size : 0});
		return;
	}

	size_t mark = gcda_begin_array(image, kind);

	for (size_t i = 0; i < array->size; i += GCOV_SITE_WORDS) {
		struct gcov_values values = {0};

		if (counters && counters[i + 1])
			values = total->lists[counters[i + 1] - 1];
		values.total = counters ? counters[i] : 0;
		gcov_values_write(&values, image);
	}
	gcda_end_array(image, format, mark);
}

static struct gcov_runs runs_of(const struct gcov_total *total, const struct gcov_module *module,
				size_t object)
{
	if (!total->runs)
		return (struct gcov_runs){0};

	struct gcov_runs own = total->runs[object], shared = total->runs[module->object_count];

	return (struct gcov_runs){own.count + shared.count, own.sum_max + shared.sum_max};
}

int gcov_total_encode(const struct gcov_total *total, const struct gcov_module *module,
		      size_t index, struct buffer *image)
{
	const struct gcov_object *object = &module->objects[index];
	const struct gcov_format *format = &module->format;
	struct gcov_runs runs = runs_of(total, module, index);
	struct gcda_header header = {*format, object->stamp, object->checksum, runs.count,
				     runs.sum_max};

	image->size = 0;
	gcda_write_header(image, &header);
	for (size_t i = 0; i < object->function_count; i++) {
		const struct gcov_function *function =
			&module->functions[object->first_function + i];

		gcda_write_function(image, format, function->present ? &function->identity : NULL);
		for (unsigned kind = 0; function->present && object->kinds >> kind; kind++)
			if (object->kinds >> kind & 1)
				encode_array(total, format, kind,
					     gcov_function_array(module, function, kind), image);
	}
	gcda_write_end(image, &header);
	return image->failed ? -ENOMEM : 0;
}

bool gcov_total_lacks(const struct gcov_total *total, const struct gcov_module *module,
		      size_t index)
{
	const struct gcov_object *object = &module->objects[index];
	const struct gcov_function *first = &module->functions[object->first_function];
	const struct gcov_function *last = first + object->function_count - 1;

	if (!total->counters)
		return true;
	if (runs_of(total, module, index).count)
		return false;
	for (size_t i = first->first_array; i < last->first_array + last->array_count; i++) {
		const struct gcov_array *array = &module->arrays[module->by_function[i]];

		for (size_t counter = 0; counter < array->size; counter++)
			if (total->counters[array->first_counter + counter])
				return false;
	}
	return true;
}
