/* Growable arrays whose growth can fail. */
#pragma once

#include <stddef.h>

/* Makes room for `wanted` elements in the array `items` of `capacity` elements. 0 or -ENOMEM. */
#define ARRAY_RESERVE(items, capacity, wanted)                                                     \
	((wanted) <= (capacity) ? 0 : array_grow(&(items), &(capacity), wanted, sizeof(*(items))))

/* The slow path of ARRAY_RESERVE(). `items` is the address of the array's pointer. */
int array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
