#include "base/array.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define MIN_HUGE_BYTES (4 << 20) /* the agent has malloc() map such a block on its own */

void array_prefer_huge_pages(void *items)
{
	size_t size = malloc_usable_size(items);

	if (size < MIN_HUGE_BYTES)
		return;

	/*
	 * Advice for less than malloc()'s whole mapping would split it, and realloc() would copy.
	 */
	uintptr_t start = ALIGN_DOWN((uintptr_t)items, getpagesize());

	madvise((void *)start, (uintptr_t)items + size - start, MADV_HUGEPAGE);
}

int array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t count = MAX(MAX(wanted, *capacity * 2), 8);
	void *grown = reallocarray(*(void **)items, count, item_size);

	if (!grown)
		return -ENOMEM;
	array_prefer_huge_pages(grown);
	*(void **)items = grown;
	*capacity = count;
	return 0;
}

void array_sort_unless_sorted(void *items, size_t count, size_t item_size,
			      int (*compare)(const void *left, const void *right))
{
	const char *all = items;

	for (size_t i = 1; i < count; i++) {
		if (compare(all + (i - 1) * item_size, all + i * item_size) > 0) {
			qsort(items, count, item_size, compare);
			return;
		}
	}
}

void array_sort_nearly_sorted(void *items, size_t count, size_t item_size,
			      int (*compare)(const void *left, const void *right))
{
	_cleanup_free_ char *strays = reallocarray(NULL, count + 1, item_size);
	size_t kept = 0, stray_count = 0;
	char *all = items;

	if (!strays) {
		if (count)
			qsort(items, count, item_size, compare);
		return;
	}
	/* Of two neighbours in the wrong order, either may be the stray, so both are taken out. */
	for (size_t i = 0; i < count; i++) {
		const char *item = all + i * item_size;

		if (kept && compare(all + (kept - 1) * item_size, item) > 0) {
			memcpy(strays + stray_count++ * item_size, all + --kept * item_size,
			       item_size);
			memcpy(strays + stray_count++ * item_size, item, item_size);
		} else if (kept++ != i) {
			memcpy(all + (kept - 1) * item_size, item, item_size);
		}
	}
	qsort(strays, stray_count, item_size, compare);
	/* Merge from the end, where the strays have left room. */
	while (stray_count) {
		char *place = all + (kept + stray_count - 1) * item_size;
		const char *stray = strays + (stray_count - 1) * item_size;

		if (kept && compare(all + (kept - 1) * item_size, stray) > 0) {
			memcpy(place, all + --kept * item_size, item_size);
		} else {
			memcpy(place, stray, item_size);
			stray_count--;
		}
	}
}

size_t array_count_up_to(const void *key, const void *items, size_t count, size_t item_size,
			 int (*compare)(const void *key, const void *item))
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare(key, (const char *)items + middle * item_size) >= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
