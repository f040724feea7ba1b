#include "report/coverage.h"

#include <errno.h>

#include "base/array.h"

static void file_destroy(struct coverage_file *file)
{
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		struct coverage_list *list = &file->lists[kind];

		for (size_t i = 0; kind == COVERAGE_FUNCTION && i < list->count; i++)
			free((char *)list->entries[i].item.name);
		free(list->entries);
	}
	free(file->regions.items);
	free(file->excluded.entries);
	free(file->path);
	free(file);
}

DEFINE_CLEANUP(struct coverage_file *, file_destroy)

void coverage_deinit(struct coverage *coverage)
{
	HASH_DESTROY(coverage->files, file_destroy);
}

struct coverage_file *coverage_get_file(struct coverage *coverage, const char *path)
{
	struct coverage_file *known;

	HASH_FIND_STR(coverage->files, path, known);
	if (known)
		return known;

	_cleanup_(file_destroy_p) struct coverage_file *file = calloc(1, sizeof(*file));

	if (!file || !(file->path = strdup(path)))
		return NULL;
	HASH_ADD_KEYPTR(hh, coverage->files, file->path, strlen(file->path), file);
	return HASH_ADD_FAILED(file) ? NULL : TAKE_PTR(file);
}

/*
 * Orders items by their place in the source, ignoring a branch's outcome. Of two items that start
 * together, the longer comes first, as it encloses the other.
 */
static int compare_conditions(const struct coverage_entry *a, const struct coverage_entry *b)
{
	if (a->item.line != b->item.line)
		return COMPARE(a->item.line, b->item.line);
	if (a->toolchain != b->toolchain)
		return COMPARE(a->toolchain, b->toolchain);
	if (a->item.column != b->item.column)
		return COMPARE(a->item.column, b->item.column);
	if (a->item.end_line != b->item.end_line)
		return COMPARE(b->item.end_line, a->item.end_line);
	if (a->item.end_column != b->item.end_column)
		return COMPARE(b->item.end_column, a->item.end_column);
	return COMPARE(a->item.ordinal, b->item.ordinal);
}

bool coverage_is_same_condition(const struct coverage_entry *a, const struct coverage_entry *b)
{
	return compare_conditions(a, b) == 0;
}

static int compare_places(const void *left, const void *right)
{
	const struct coverage_entry *a = left, *b = right;
	int order = compare_conditions(a, b);

	return order ? order : COMPARE(a->item.outcome, b->item.outcome);
}

/* A file can define a name on several lines, between which an #ifdef chooses. */
static int compare_names(const void *left, const void *right)
{
	const struct coverage_entry *a = left, *b = right;
	int order = strcmp(a->item.name, b->item.name);

	if (order)
		return order;
	if (a->item.line != b->item.line)
		return COMPARE(a->item.line, b->item.line);
	return COMPARE(a->toolchain, b->toolchain);
}

static int compare_lines_then_names(const void *left, const void *right)
{
	const struct coverage_entry *a = left, *b = right;
	int order = COMPARE(a->item.line, b->item.line);

	return order ? order : compare_names(a, b);
}

/* Most lists from toolchains are in order already. */
static void sort(struct coverage_list *list, comparison_fn_t compare)
{
	array_sort_unless_sorted(list->entries, list->count, sizeof(*list->entries), compare);
}

/* Frees the name of `item`. Sums stop at UINT64_MAX. */
static void absorb(struct coverage_item *sum, const struct coverage_item *item)
{
	sum->count += MIN(item->count, UINT64_MAX - sum->count);
	sum->reached |= item->reached;
	sum->is_exceptional &= item->is_exceptional;
	sum->end_line = MAX(sum->end_line, item->end_line);
	sum->target_line = MAX(sum->target_line, item->target_line);
	sum->target_end_line = MAX(sum->target_end_line, item->target_end_line);
	free((char *)item->name);
}

/* Sorts the list, and merges each group of equal items into one. */
static void add_up_equal_items(struct coverage_list *list, enum coverage_kind kind)
{
	comparison_fn_t compare = kind == COVERAGE_FUNCTION ? compare_names : compare_places;
	size_t last = 0;

	if (!list->count)
		return;
	sort(list, compare);
	for (size_t i = 1; i < list->count; i++) {
		if (compare(&list->entries[last], &list->entries[i]) != 0)
			list->entries[++last] = list->entries[i];
		else
			absorb(&list->entries[last].item, &list->entries[i].item);
	}
	list->count = last + 1;
}

/*
 * Compilers disagree on a function's line: GCC gives the line of its name, and clang the line of
 * its opening brace. So a function is joined with the next ones of its name from other toolchains.
 * The list is in the order of compare_names().
 */
static void join_across_toolchains(struct coverage_list *list)
{
	uint64_t joined = 0; /* a bit for each toolchain in the last function that was kept */
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct coverage_entry entry = list->entries[i];
		uint64_t bit = 1ULL << entry.toolchain;

		entry.repeats_name =
			kept && !strcmp(list->entries[kept - 1].item.name, entry.item.name);
		if (entry.repeats_name && !(joined & bit)) {
			absorb(&list->entries[kept - 1].item, &entry.item);
			joined |= bit;
		} else {
			list->entries[kept++] = entry;
			joined = bit;
		}
	}
	list->count = kept;
}

static int add_region(struct coverage_file *file, const struct coverage_item *item)
{
	struct source_region region = {item->line,	 item->column,	item->end_line,
				       item->end_column, item->ordinal, item->count != 0};

	return region_list_add(&file->regions, &region);
}

int coverage_add(struct coverage_file *file, enum coverage_kind kind,
		 const struct coverage_item *item, uint32_t toolchain)
{
	struct coverage_list *list = &file->lists[kind];
	struct coverage_entry entry = {.item = *item, .toolchain = toolchain};

	if (kind == COVERAGE_REGION)
		return add_region(file, item);
	/*
	 * A library's items arrive again with each program that contains the library. Merging equal
	 * items before the list grows keeps those repeats from taking more memory.
	 */
	if (list->count == list->capacity) {
		add_up_equal_items(list, kind);
		if (ARRAY_RESERVE(list->entries, list->capacity, 2 * list->count + 1) < 0)
			return -ENOMEM;
	}
	/* A line is the same line to every toolchain. */
	if (kind == COVERAGE_LINE)
		entry = (struct coverage_entry){.item = {.line = item->line, .count = item->count}};
	entry.item.name = NULL;
	if (kind == COVERAGE_FUNCTION && !(entry.item.name = strdup(item->name)))
		return -ENOMEM;
	list->entries[list->count++] = entry;
	return 0;
}

static struct coverage_ratio count_items(const struct coverage_list *list)
{
	struct coverage_ratio ratio = {.total = list->count};

	for (size_t i = 0; i < list->count; i++)
		ratio.hit += list->entries[i].item.count != 0;
	return ratio;
}

static struct coverage_ratio count_regions(const struct region_list *list)
{
	struct coverage_ratio ratio = {.total = list->count};

	for (size_t i = 0; i < list->count; i++)
		ratio.hit += list->items[i].is_hit;
	return ratio;
}

/* Counts the lines that have items. A line is hit if any of its items is. `list` must be sorted. */
static struct coverage_ratio count_lines(const struct coverage_list *list)
{
	struct coverage_ratio ratio = {0};

	for (size_t i = 0; i < list->count; ratio.total++) {
		uint32_t line = list->entries[i].item.line;
		bool is_hit = false;

		for (; i < list->count && list->entries[i].item.line == line; i++)
			is_hit |= list->entries[i].item.count != 0;
		ratio.hit += is_hit;
	}
	return ratio;
}

void coverage_add_up(struct coverage_file *file)
{
	for (int kind = 0; kind < COVERAGE_KINDS; kind++)
		add_up_equal_items(&file->lists[kind], kind);
	region_list_add_up(&file->regions);
}

static void finish_file(struct coverage *coverage, struct coverage_file *file)
{
	coverage_add_up(file);
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		struct coverage_list *list = &file->lists[kind];

		if (kind == COVERAGE_FUNCTION) {
			join_across_toolchains(list);
			sort(list, compare_lines_then_names);
			file->ratios[kind] = count_lines(list);
		} else if (kind == COVERAGE_REGION) {
			file->ratios[kind] = count_regions(&file->regions);
		} else {
			file->ratios[kind] = count_items(list);
		}
		coverage->ratios[kind].hit += file->ratios[kind].hit;
		coverage->ratios[kind].total += file->ratios[kind].total;
	}
}

static int compare_files(const struct coverage_file *a, const struct coverage_file *b)
{
	return strcmp(a->path, b->path);
}

void coverage_finish(struct coverage *coverage)
{
	struct coverage_file *file, *next;

	HASH_ITER(hh, coverage->files, file, next) {
		if (file->lists[COVERAGE_LINE].count) {
			finish_file(coverage, file);
		} else {
			HASH_DEL(coverage->files, file);
			file_destroy(file);
		}
	}
	HASH_SORT(coverage->files, compare_files);
}

size_t coverage_list_find(const struct coverage_list *list, uint32_t line)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->entries[middle].item.line < line)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t coverage_common_prefix(const struct coverage *coverage)
{
	const char *first = coverage->files ? coverage->files->path : "";
	size_t length = strlen(first);

	for (const struct coverage_file *file = coverage->files; file; file = file->hh.next)
		while (length &&
		       (first[length - 1] != '/' || strncmp(first, file->path, length) != 0))
			length--;
	return length > 1 ? length : 0;
}

unsigned coverage_permille(struct coverage_ratio ratio)
{
	if (!ratio.hit)
		return 0;
	if (ratio.hit == ratio.total)
		return 1000;

	uint64_t rounded = (ratio.hit * 1000 + ratio.total / 2) / ratio.total;

	return MIN(MAX(rounded, 1), 999);
}
