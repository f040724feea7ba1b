/* Growable arrays whose growth can fail. */
#pragma once

#include <stddef.h>

/* Makes room for `wanted` elements in the array `items` of `capacity` elements. 0 or -ENOMEM. */
#define ARRAY_RESERVE(items, capacity, wanted)                                                     \
	((wanted) <= (capacity) ? 0 : array_grow(&(items), &(capacity), wanted, sizeof(*(items))))

/* The slow path of ARRAY_RESERVE(). `items` is the address of the array's pointer. */
int array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/*
 * Asks for huge pages for a block from malloc(), if it is large. They take a quarter of the time to
 * fault in. A growing array gets them without asking.
 */
void array_prefer_huge_pages(void *items);

/*
 * How many of the sorted items are not above `key`, which is also the index of the first that is.
 * `compare` is as for bsearch().
 */
size_t array_count_up_to(const void *key, const void *items, size_t count, size_t item_size,
			 int (*compare)(const void *key, const void *item));

/* Like qsort(), after one pass to see whether the items are in order already. */
void array_sort_unless_sorted(void *items, size_t count, size_t item_size,
			      int (*compare)(const void *left, const void *right));
/* Like qsort(), but the time is linear if few items are out of place. Equal items may swap. */
void array_sort_nearly_sorted(void *items, size_t count, size_t item_size,
			      int (*compare)(const void *left, const void *right));
