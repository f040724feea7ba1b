#include "toolchain/gcov/module.h"

#include <errno.h>
#include <md5.h>

#include "toolchain/gcov/metadata.h"
#include "toolchain/gcov/notes.h"
#include "toolchain/gcov/stock.h"

/* A smaller gap between counters costs less to copy than to skip. */
#define SECTION_GAP_BYTES 4096
/* GCC identifies a public function by a checksum of its name alone. This is that of "main". */
#define MAIN_IDENT 108032747

static uint64_t end_of(const struct gcov_array *array)
{
	return array->address + array->size * 8UL;
}

static int compare_arrays(const void *a, const void *b)
{
	const struct gcov_array *left = a, *right = b;

	return COMPARE(left->address, right->address);
}

int gcov_module_number_counters(struct gcov_module *module, const char *path, struct error *error)
{
	uint32_t next = 0;

	module->by_function = calloc(module->array_count, sizeof(*module->by_function));
	if (!module->by_function)
		return error_no_memory(error);
	/* Until the counters are numbered, this field remembers the order of the functions. */
	for (size_t i = 0; i < module->array_count; i++)
		module->arrays[i].first_counter = i;
	qsort(module->arrays, module->array_count, sizeof(*module->arrays), compare_arrays);
	for (size_t i = 0; i < module->array_count; i++) {
		struct gcov_array *array = &module->arrays[i];

		if (i && array->address < end_of(array - 1))
			return error_set(error, -EBADMSG,
					 "%s has damaged gcov metadata: counters overlap", path);
		module->by_function[array->first_counter] = i;
		array->first_counter = next;
		next += array->size;
	}
	return 0;
}

/* Gives each object the span of addresses that holds its counters. */
static int span_parts(struct gcov_module *module, struct error *error)
{
	struct part *parts = calloc(module->object_count, sizeof(*parts));

	if (!parts)
		return error_no_memory(error);
	for (size_t i = 0; i < module->object_count; i++)
		parts[i] =
			(struct part){module->objects[i].path, module->arrays[0].address, 0, true};
	for (size_t i = 0; i < module->array_count; i++) {
		const struct gcov_array *array = &module->arrays[i];
		struct part *part = &parts[module->functions[array->function].object];

		if (!part->size) {
			part->address = array->address;
			module->objects[part - parts].lowest_array = i;
		} else if (part->address + part->size != end_of(array - 1)) {
			part->is_apart = false;
		}
		part->size = end_of(array) - part->address;
	}
	module->base.parts = parts;
	module->base.part_count = module->object_count;
	return 0;
}

static uint64_t gap_after(const struct section *section)
{
	return section[1].address - section->address - section->size;
}

/* Closes the smallest gap among `count` sections. */
static void join_nearest(struct section *sections, size_t count)
{
	struct section *best = sections, *last = sections + count - 1;

	for (struct section *section = sections; section < last; section++)
		if (gap_after(section) < gap_after(best))
			best = section;
	best->size = best[1].address + best[1].size - best->address;
	memmove(best + 1, best + 2, (last - best - 1) * sizeof(*best));
}

/*
 * Makes the `count` sections cover the word that holds `address`, unless `address` is 0. Returns
 * the new number of sections.
 */
static size_t cover_word(struct section *sections, size_t count, uint64_t address)
{
	struct section *next = sections, *end = sections + count;

	while (next < end && next->address + next->size <= address)
		next++;
	if (!address || (next < end && next->address <= address))
		return count;
	memmove(next + 1, next, (end - next) * sizeof(*next));
	*next = (struct section){.address = ALIGN_DOWN(address, 8), .size = 8};
	return count + 1;
}

/*
 * Chooses the sections: the few ranges of addresses that a snapshot copies. GCC puts counters among
 * the program's own variables, so the sections cover some of those variables too.
 */
static int span_sections(struct gcov_module *module, const char *path, struct error *error)
{
	struct section sections[MODULE_MAX_SECTIONS + 1] = {{.address = module->arrays[0].address}};
	const struct stock_facts *stock = &module->base.stock;
	/* libgcov's list slot may be in another segment, so it needs a section of its own. */
	size_t limit = MODULE_MAX_SECTIONS - (stock->list_slot != 0), count = 1;
	uint64_t total = 0;

	for (size_t i = 0; i < module->array_count; i++) {
		const struct gcov_array *array = &module->arrays[i];

		if (i && array->address - end_of(array - 1) >= SECTION_GAP_BYTES)
			sections[count++] = (struct section){.address = array->address};
		sections[count - 1].size = end_of(array) - sections[count - 1].address;
		if (count > limit)
			join_nearest(sections, count--);
	}
	count = cover_word(sections, count, stock->dump_flags);
	if (count > limit)
		join_nearest(sections, count--);
	count = cover_word(sections, count, stock->list_slot);
	for (size_t i = 0; i < count; i++)
		total += sections[i].size;
	if (total > MODULE_MAX_COUNTER_BYTES)
		return error_set(
			error, -EFBIG,
			"the counters of %s are spread over more than the limit of %llu MiB", path,
			MODULE_MAX_COUNTER_BYTES >> 20);
	memcpy(module->base.sections, sections, count * sizeof(*sections));
	module->base.section_count = count;
	/* The runtime keeps the sites of value profiles out of its shared pages. */
	for (size_t i = 0; !module->base.home && i < module->array_count; i++)
		if (module->arrays[i].rule != GCOV_VALUES)
			module->base.home = module->arrays[i].address;
	return 0;
}

/* Counts cannot be added up across processes whose pid or directory picks their file. */
static void span_plain_counters(struct gcov_module *module)
{
	const struct gcov_array *first = module->arrays, *last = first + module->array_count - 1;

	if (module->kinds == 1U << GCOV_ARCS && !module->has_pattern && !module->has_relative_path)
		module->base.plain = (struct section){.address = first->address,
						      .size = end_of(last) - first->address};
}

/*
 * An object's stamp and checksum identify its code but not the linker's layout, so the id covers
 * the address of each array too.
 */
static void compute_id(struct gcov_module *module)
{
	MD5_CTX digest;

	MD5Init(&digest);
	for (size_t i = 0; i < module->object_count; i++) {
		const struct gcov_object *object = &module->objects[i];
		uint32_t facts[] = {module->format.version, object->stamp, object->checksum,
				    object->kinds, object->function_count};

		MD5Update(&digest, (const uint8_t *)facts, sizeof(facts));
		MD5Update(&digest, (const uint8_t *)object->path, strlen(object->path) + 1);
	}
	for (size_t i = 0; i < module->array_count; i++) {
		const struct gcov_array *array = &module->arrays[i];
		const struct gcda_identity *identity = &module->functions[array->function].identity;
		uint32_t facts[] = {array->address, array->size << 4 | array->kind, array->function,
				    identity->ident ^ identity->line_checksum ^
					    identity->graph_checksum};

		MD5Update(&digest, (const uint8_t *)facts, sizeof(facts));
	}
	MD5Final(module->base.id, &digest);
}

int gcov_module_finish(struct gcov_module *module, const struct elf_file *file, struct error *error)
{
	int r = span_parts(module, error);

	if (r == 0)
		r = span_sections(module, file->path, error);
	if (r < 0)
		return r;
	span_plain_counters(module);
	compute_id(module);
	module->is_program = elf_file_is_program(file);
	return 0;
}

int gcov_module_create(const struct elf_file *file, struct gcov_module **out, struct error *error)
{
	_cleanup_(gcov_module_destroy_p) struct gcov_module *module = calloc(1, sizeof(*module));
	int r = module ? gcov_metadata_read(module, file, error) : error_no_memory(error);

	if (r < 0 || !module->array_count)
		return r;
	r = gcov_module_number_counters(module, file->path, error);
	if (r < 0)
		return r;
	gcov_stock_read(module, file);
	r = gcov_module_finish(module, file, error);
	if (r < 0)
		return r;
	*out = TAKE_PTR(module);
	return 0;
}

void gcov_module_destroy(struct gcov_module *module)
{
	for (size_t i = 0; i < module->object_count; i++) {
		free(module->objects[i].path);
		gcov_notes_destroy_p(&module->objects[i].notes);
	}
	free(module->objects);
	free(module->functions);
	free(module->arrays);
	free(module->by_function);
	free(module->base.parts);
	free(module);
}

bool gcov_module_must_count(const struct gcov_module *module)
{
	for (size_t i = 0; module->is_program && i < module->function_count; i++)
		if (module->functions[i].identity.ident == MAIN_IDENT &&
		    module->functions[i].array_count)
			return true;
	return false;
}

const struct gcov_array *gcov_module_seek(const struct gcov_module *module,
					  const struct gcov_array *from, uint64_t address)
{
	size_t left = module->arrays + module->array_count - from, step = 1;

	/* Callers mostly move forward by a little, so try short steps first. */
	for (; step < left && end_of(from + step - 1) <= address; step *= 4) {
		from += step;
		left -= step;
	}
	for (left = MIN(left, step); left;) {
		size_t half = left / 2;
		bool before = end_of(from + half) <= address;

		from += before ? half + 1 : 0;
		left = before ? left - half - 1 : half;
	}
	return from;
}

const struct gcov_array *gcov_module_array_at(const struct gcov_module *module, uint64_t address)
{
	const struct gcov_array *array = gcov_module_seek(module, module->arrays, address);

	if (array == module->arrays + module->array_count || array->address > address)
		return NULL;
	return array;
}

static int compare_counter(const void *key, const void *item)
{
	const struct gcov_array *array = item;
	uint64_t counter = *(const uint64_t *)key;

	return counter < array->first_counter ? -1 : counter - array->first_counter >= array->size;
}

const struct gcov_array *gcov_module_array_of(const struct gcov_module *module, uint64_t counter)
{
	return bsearch(&counter, module->arrays, module->array_count, sizeof(*module->arrays),
		       compare_counter);
}

const struct gcov_array *gcov_function_array(const struct gcov_module *module,
					     const struct gcov_function *function,
					     enum gcov_kind kind)
{
	for (size_t i = 0; i < function->array_count; i++) {
		const struct gcov_array *array =
			&module->arrays[module->by_function[function->first_array + i]];

		if (array->kind == kind)
			return array;
	}
	return NULL;
}
