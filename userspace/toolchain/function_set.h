/* Some of a module's functions, by the indexes that function_of() gives, in rising order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct function_set {
	size_t *items;
	size_t count;
	size_t capacity;
};

void function_set_deinit(struct function_set *set);
/* Appends an item in any order. 0 or -ENOMEM. */
int function_set_add(struct function_set *set, size_t item);
/* Restores the order, and drops the repeats. */
void function_set_sort(struct function_set *set);
bool function_set_has(const struct function_set *set, size_t item);
