#include "toolchain/function_set.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/macros.h"

void function_set_deinit(struct function_set *set)
{
	free(set->items);
}

int function_set_add(struct function_set *set, size_t item)
{
	if (ARRAY_RESERVE(set->items, set->capacity, set->count + 1) < 0)
		return -ENOMEM;
	set->items[set->count++] = item;
	return 0;
}

static int compare_sizes(const void *left, const void *right)
{
	return COMPARE(*(const size_t *)left, *(const size_t *)right);
}

void function_set_sort(struct function_set *set)
{
	size_t kept = 1;

	if (!set->count)
		return;
	qsort(set->items, set->count, sizeof(*set->items), compare_sizes);
	for (size_t i = 1; i < set->count; i++)
		if (set->items[i] != set->items[kept - 1])
			set->items[kept++] = set->items[i];
	set->count = kept;
}

bool function_set_has(const struct function_set *set, size_t item)
{
	return set->count && bsearch(&item, set->items, set->count, sizeof(item), compare_sizes);
}
