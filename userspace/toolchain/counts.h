/* Sparse lists of counts. Unless a function says otherwise, a list is sorted by index. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct counts {
	struct count {
		uint64_t index;
		uint64_t value;
	} * items;
	size_t count;
	size_t capacity;
};

/* A run of a list's items. */
struct count_range {
	const struct count *next;
	const struct count *end;
};

void counts_deinit(struct counts *counts);
/* Appends an item in any order, unless `value` is 0. 0 or -ENOMEM. */
int counts_append(struct counts *counts, uint64_t index, uint64_t value);
/* Sorts a list by index, adds up the repeats, and drops the zeros. */
void counts_sort(struct counts *counts);
/* The items from `first` up to, but without, `end`. NULL is an empty list. */
struct count_range counts_range(const struct counts *counts, uint64_t first, uint64_t end);

/* Adds `more` to `total`. Sums wrap, and one that comes to 0 is dropped. 0 or -ENOMEM. */
int counts_add(struct counts *total, const struct counts *more);
/* Takes from both lists what they have in common. */
void counts_cancel(struct counts *a, struct counts *b);
/*
 * The same, but `less` stays as it is, and only its items within the range of `counts` cost time.
 */
void counts_subtract(struct counts *counts, const struct counts *less);
