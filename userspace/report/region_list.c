#include "report/region_list.h"

#include <errno.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/macros.h"

static int compare_places(const void *left, const void *right)
{
	const struct source_region *a = left, *b = right;

	if (a->line != b->line)
		return COMPARE(a->line, b->line);
	if (a->column != b->column)
		return COMPARE(a->column, b->column);
	if (a->end_line != b->end_line)
		return COMPARE(b->end_line, a->end_line);
	if (a->end_column != b->end_column)
		return COMPARE(b->end_column, a->end_column);
	return COMPARE((uint32_t)a->ordinal, (uint32_t)b->ordinal);
}

void region_list_add_up(struct region_list *list)
{
	size_t last = 0;

	if (!list->count)
		return;
	array_sort_unless_sorted(list->items, list->count, sizeof(*list->items), compare_places);
	for (size_t i = 1; i < list->count; i++) {
		if (compare_places(&list->items[last], &list->items[i]) != 0)
			list->items[++last] = list->items[i];
		else
			list->items[last].is_hit |= list->items[i].is_hit;
	}
	list->count = last + 1;
}

int region_list_add(struct region_list *list, const struct source_region *region)
{
	/* As in coverage_add(), the repeats from other programs must not make the list grow. */
	if (list->count == list->capacity) {
		region_list_add_up(list);
		if (ARRAY_RESERVE(list->items, list->capacity, 2 * list->count + 1) < 0)
			return -ENOMEM;
	}
	list->items[list->count++] = *region;
	return 0;
}
