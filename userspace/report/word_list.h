/* The values of an option that can be repeated. They are borrowed from the command line. */
#pragma once

#include <errno.h>

#include "base/array.h"

struct word_list {
	const char **items;
	size_t count;
	size_t capacity;
};

/* 0 or -ENOMEM. */
static inline int word_list_add(struct word_list *list, const char *word)
{
	if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->items[list->count++] = word;
	return 0;
}
