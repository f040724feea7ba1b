#include "report/coverage.h"

#include <errno.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/path.h"

static void file_destroy(struct coverage_file *file)
{
	for (struct coverage_list *list = file->lists; list < file->lists + COVERAGE_KINDS;
	     list++) {
		for (size_t i = 0; i < list->count; i++)
			free(list->items[i].name);
		free(list->items);
	}
	free(file->path);
	free(file);
}

DEFINE_CLEANUP(struct coverage_file *, file_destroy)

void coverage_deinit(struct coverage *coverage)
{
	HASH_DESTROY(coverage->files, file_destroy);
}

int coverage_open_file(struct coverage *coverage, const char *directory, const char *path,
		       struct coverage_file **out)
{
	_cleanup_free_ char *joined = path_join(directory, path);
	_cleanup_free_ char *mapped = joined ? source_rules_map(coverage->rules, joined) : NULL;
	_cleanup_free_ char *here = mapped && *mapped != '/' ? getcwd(NULL, 0) : NULL;
	_cleanup_free_ char *name = mapped ? path_join(here, mapped) : NULL;

	*out = NULL;
	if (!name)
		return -ENOMEM;
	HASH_FIND_STR(coverage->files, name, *out);
	if (*out || !source_rules_want(coverage->rules, name))
		return 0;

	_cleanup_(file_destroy_p) struct coverage_file *file = calloc(1, sizeof(*file));

	if (!file)
		return -ENOMEM;
	file->path = TAKE_PTR(name);
	HASH_ADD_KEYPTR(hh, coverage->files, file->path, strlen(file->path), file);
	if (HASH_ADD_FAILED(file))
		return -ENOMEM;
	*out = TAKE_PTR(file);
	return 0;
}

static int compare_places(const void *left, const void *right)
{
	const struct coverage_item *a = left, *b = right;
	int order = COMPARE(a->line, b->line) ?: COMPARE(a->from_gcc, b->from_gcc);

	order = order ?: COMPARE(a->block, b->block) ?: COMPARE(a->branch, b->branch);
	return order ?: strcmp(a->name ?: "", b->name ?: "");
}

/* A function is known by its name alone: GCC starts it at that name, and clang at its brace. */
static int compare_items(const void *left, const void *right)
{
	const struct coverage_item *a = left, *b = right;

	return a->name && b->name ? strcmp(a->name, b->name) : compare_places(a, b);
}

static void merge_like_items(struct coverage_list *list)
{
	struct coverage_item *last = list->items;

	if (!list->count)
		return;
	qsort(list->items, list->count, sizeof(*list->items), compare_items);
	for (struct coverage_item *item = last + 1; item < list->items + list->count; item++) {
		if (compare_items(last, item)) {
			*++last = *item;
			continue;
		}
		last->count += MIN(item->count, UINT64_MAX - last->count);
		last->line = MIN(last->line, item->line);
		last->reached |= item->reached;
		free(item->name);
	}
	list->count = last + 1 - list->items;
	if (last->name)
		qsort(list->items, list->count, sizeof(*list->items), compare_places);
}

int coverage_add(struct coverage_file *file, enum coverage_kind kind, struct coverage_item item)
{
	struct coverage_list *list = &file->lists[kind];

	/* A library's sources come again with each program, and must not take more room each time.
	 */
	if (list->count == list->capacity) {
		merge_like_items(list);
		if (ARRAY_RESERVE(list->items, list->capacity, 2 * list->count + 1) < 0)
			return -ENOMEM;
	}
	if (item.name && !(item.name = strdup(item.name)))
		return -ENOMEM;
	list->items[list->count++] = item;
	return 0;
}

static struct coverage_ratio measure(const struct coverage_list *list, bool by_line)
{
	struct coverage_ratio ratio = {0};
	bool counted = false;

	for (size_t i = 0; i < list->count; i++) {
		if (!by_line || !i || list->items[i].line != list->items[i - 1].line) {
			ratio.total++;
			counted = false;
		}
		ratio.hit += list->items[i].count && !counted;
		counted |= list->items[i].count != 0;
	}
	return ratio;
}

static int compare_files(const struct coverage_file *a, const struct coverage_file *b)
{
	return strcmp(a->path, b->path);
}

void coverage_finish(struct coverage *coverage)
{
	struct coverage_file *file, *next;

	HASH_ITER(hh, coverage->files, file, next) {
		if (!file->lists[COVERAGE_LINE].count) {
			HASH_DEL(coverage->files, file);
			file_destroy(file);
			continue;
		}
		for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
			merge_like_items(&file->lists[kind]);
			file->ratios[kind] = measure(&file->lists[kind], kind == COVERAGE_FUNCTION);
			coverage->ratios[kind].hit += file->ratios[kind].hit;
			coverage->ratios[kind].total += file->ratios[kind].total;
		}
	}
	HASH_SORT(coverage->files, compare_files);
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
	if (!ratio.hit || ratio.hit == ratio.total)
		return ratio.hit ? 1000 : 0;
	return MIN(MAX((ratio.hit * 1000 + ratio.total / 2) / ratio.total, 1), 999);
}
