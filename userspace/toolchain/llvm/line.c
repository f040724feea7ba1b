/*
 * As in llvm-cov, a line ran if a region that starts on it did, or else the innermost region that
 * is open at its start. Each such region is reduced to a weighted sum of counters.
 */
#include "toolchain/llvm/line.h"

#include <errno.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/path.h"
#include "toolchain/llvm/covfun.h"
#include "toolchain/llvm/names.h"

struct addend {
	uint64_t counter;
	uint64_t weight;
	bool ends_sum;
};

struct sums {
	struct addend *items;
	size_t count;
	size_t capacity;
};

struct llvm_line {
	struct sums starting;
	struct sums open;
	uint64_t open_since; /* the line and the column; 0 while no region is known to be open */
	bool open_is_skipped;
};

/* A translation unit that has the file among its sources. */
struct unit {
	UT_hash_handle hh;
	uint64_t hash;
	size_t file_count;
	bool is_wanted[];
};

struct search {
	struct llvm_module *module;
	const char *file;
	uint32_t number;
	struct unit *units;
	struct llvm_mapping mapping;
	uint64_t *weights;
	size_t weight_capacity;
	struct llvm_line *line;
};

void llvm_line_destroy(struct llvm_line *line)
{
	free(line->starting.items);
	free(line->open.items);
	free(line);
}

static void search_deinit(struct search *search)
{
	HASH_DESTROY(search->units, free);
	llvm_mapping_deinit(&search->mapping);
	free(search->weights);
	if (search->line)
		llvm_line_destroy(search->line);
}

static char *next_name(struct cursor *names)
{
	uint64_t size = cursor_uleb(names);
	const char *name = cursor_bytes(names, size);

	return name ? strndup(name, size) : strdup("");
}

/* The first name in a list is the directory that the others are relative to. */
static int read_unit(struct search *search, struct cursor list)
{
	uint64_t hash = llvm_names_hash(list.data + list.offset, cursor_left(&list));
	uint64_t count = cursor_uleb(&list);
	_cleanup_(buffer_deinit) struct buffer text = {0};
	int r = llvm_names_inflate(&list, &text);

	if (r < 0 || count > text.size)
		return r ?: -EBADMSG;

	struct cursor names = cursor_make("__llvm_covmap", text.data, text.size);
	_cleanup_free_ struct unit *unit = calloc(1, sizeof(*unit) + count);
	_cleanup_free_ char *directory = next_name(&names);
	bool any = false;

	if (!unit || !directory)
		return -ENOMEM;
	unit->hash = hash;
	unit->file_count = count;
	for (size_t i = 1; i < count; i++) {
		_cleanup_free_ char *name = next_name(&names);
		_cleanup_free_ char *path = name ? path_join(directory, name) : NULL;

		if (!path)
			return -ENOMEM;
		unit->is_wanted[i] = path_has_tail(path, search->file);
		any |= unit->is_wanted[i];
	}
	if (!any)
		return 0;
	HASH_ADD(hh, search->units, hash, sizeof(unit->hash), unit);
	if (HASH_ADD_FAILED(unit))
		return -ENOMEM;
	unit = NULL;
	return 0;
}

static int read_units(struct search *search)
{
	const struct buffer *bytes = &search->module->covmap;
	struct cursor covmap = cursor_make("__llvm_covmap", bytes->data, bytes->size);

	while (cursor_left(&covmap)) {
		uint32_t header[4]; /* the second is the size of the list of files */

		cursor_copy(&covmap, header, sizeof(header));

		struct cursor list = cursor_slice(&covmap, header[1]);
		int r = covmap.failed ? -EBADMSG : read_unit(search, list);

		if (r < 0)
			return r;
		cursor_align(&covmap, 8);
	}
	return 0;
}

static int add_sum(struct search *search, size_t function, uint32_t term, struct sums *sums)
{
	const struct llvm_mapping *mapping = &search->mapping;
	uint64_t first = search->module->functions[function].first_counter;

	if (ARRAY_RESERVE(search->weights, search->weight_capacity,
			  llvm_mapping_term_count(mapping)) < 0 ||
	    ARRAY_RESERVE(sums->items, sums->capacity, sums->count + mapping->counter_count + 1) <
		    0)
		return -ENOMEM;
	llvm_mapping_weigh(mapping, term, search->weights);
	for (size_t i = 0; i < mapping->counter_count; i++)
		if (search->weights[LLVM_FIRST_COUNTER_TERM + i])
			sums->items[sums->count++] = (struct addend){
				first + i, search->weights[LLVM_FIRST_COUNTER_TERM + i], false};
	sums->items[sums->count++] = (struct addend){.ends_sum = true};
	return 0;
}

static uint64_t start_of(const struct llvm_region *region)
{
	return region->start;
}

/* A lambda's regions are inside those of the function around it; a template's instances tie. */
static int add_open_region(struct search *search, size_t function, const struct llvm_region *region)
{
	struct llvm_line *line = search->line;

	if (start_of(region) < line->open_since)
		return 0;
	if (start_of(region) > line->open_since)
		line->open.count = 0;
	line->open_since = start_of(region);
	line->open_is_skipped = region->kind == LLVM_REGION_SKIPPED;
	return add_sum(search, function, region->term, &line->open);
}

static int search_function(struct search *search, size_t function)
{
	struct llvm_mapping *mapping = &search->mapping;
	const struct llvm_region *open = NULL;
	struct unit *unit;
	int r = llvm_covfun_load_mapping(search->module, function, mapping);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	uint64_t hash =
		llvm_covfun_entry_at(search->module, search->module->mapping_offsets[function] - 1)
			.unit_hash;

	HASH_FIND(hh, search->units, &hash, sizeof(unit->hash), unit);
	if (!unit)
		return 0;
	r = llvm_mapping_decode_regions(mapping);
	for (size_t i = 0; r == 0 && i < mapping->region_count; i++) {
		const struct llvm_region *region = &mapping->regions[i];

		if (mapping->files[region->file] >= unit->file_count ||
		    !unit->is_wanted[mapping->files[region->file]] ||
		    !llvm_region_affects_lines(region) || region->kind == LLVM_REGION_EXPANSION ||
		    LLVM_LINE(region->start) > search->number ||
		    LLVM_LINE(region->end) < search->number)
			continue;
		if (LLVM_LINE(region->start) == search->number && region->kind == LLVM_REGION_CODE)
			r = add_sum(search, function, region->term, &search->line->starting);
		else if (LLVM_LINE(region->start) < search->number &&
			 (!open || start_of(region) > start_of(open) ||
			  (start_of(region) == start_of(open) &&
			   LLVM_LINE(region->end) < LLVM_LINE(open->end))))
			open = region;
	}
	return r == 0 && open ? add_open_region(search, function, open) : r;
}

int llvm_line_create(struct module *module, const char *file, uint32_t number,
		     struct llvm_line **out, struct error *error)
{
	_cleanup_(search_deinit) struct search search = {
		.module = llvm_module_of(module),
		.file = file,
		.number = number,
		.line = calloc(1, sizeof(struct llvm_line)),
	};
	int r = search.line ? read_units(&search) : -ENOMEM;

	for (size_t i = 0; r == 0 && search.units && i < search.module->function_count; i++)
		r = search_function(&search, i);
	if (r < 0)
		return error_system(error, r, "cannot read the coverage mapping of %s",
				    module->path);

	struct llvm_line *line = search.line;

	*out = line->starting.count || (line->open.count && !line->open_is_skipped)
		       ? TAKE_PTR(search.line)
		       : NULL;
	return 0;
}

static int compare_index(const void *key, const void *item)
{
	return COMPARE(*(const uint64_t *)key, ((const struct count *)item)->index);
}

static bool any_positive(const struct sums *sums, const struct counts *counts)
{
	uint64_t sum = 0;

	for (size_t i = 0; counts->count && i < sums->count; i++) {
		const struct addend *addend = &sums->items[i];
		const struct count *found = bsearch(&addend->counter, counts->items, counts->count,
						    sizeof(*counts->items), compare_index);

		sum += found ? addend->weight * found->value : 0;
		if (addend->ends_sum && (int64_t)TAKE(sum, 0) > 0)
			return true;
	}
	return false;
}

bool llvm_line_ran(const struct llvm_line *line, const struct counts *counts)
{
	return any_positive(&line->starting, counts) || any_positive(&line->open, counts);
}
