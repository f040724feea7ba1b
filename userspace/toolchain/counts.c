#include "toolchain/counts.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/macros.h"

void counts_deinit(struct counts *counts)
{
	free(counts->items);
	*counts = (struct counts){0};
}

int counts_add(struct counts *total, const struct counts *more)
{
	struct counts sum = {.capacity = total->count + more->count};
	size_t a = 0, b = 0;

	if (!more->count)
		return 0;
	sum.items = reallocarray(NULL, sum.capacity, sizeof(*sum.items));
	if (!sum.items)
		return -ENOMEM;
	while (a < total->count || b < more->count) {
		struct count next = {MIN(a < total->count ? total->items[a].index : UINT64_MAX,
					 b < more->count ? more->items[b].index : UINT64_MAX),
				     0};

		if (a < total->count && total->items[a].index == next.index)
			next.value += total->items[a++].value;
		if (b < more->count && more->items[b].index == next.index)
			next.value += more->items[b++].value;
		if (next.value)
			sum.items[sum.count++] = next;
	}
	counts_deinit(total);
	*total = sum;
	return 0;
}

static void drop_zeros(struct counts *counts)
{
	size_t kept = 0;

	for (size_t i = 0; i < counts->count; i++)
		if (counts->items[i].value)
			counts->items[kept++] = counts->items[i];
	counts->count = kept;
}

int counts_append(struct counts *counts, uint64_t index, uint64_t value)
{
	if (!value)
		return 0;
	if (ARRAY_RESERVE(counts->items, counts->capacity, counts->count + 1) < 0)
		return -ENOMEM;
	counts->items[counts->count++] = (struct count){index, value};
	return 0;
}

static int compare_counts(const void *left, const void *right)
{
	const struct count *a = left, *b = right;

	return COMPARE(a->index, b->index);
}

void counts_sort(struct counts *counts)
{
	struct count *kept = counts->items;

	if (!counts->count)
		return;
	qsort(counts->items, counts->count, sizeof(*counts->items), compare_counts);
	for (size_t i = 1; i < counts->count; i++) {
		if (counts->items[i].index == kept->index)
			kept->value += counts->items[i].value;
		else
			*++kept = counts->items[i];
	}
	counts->count = kept + 1 - counts->items;
	drop_zeros(counts);
}

/* The first item whose index is at least `index`. */
static const struct count *seek(const struct counts *counts, uint64_t index)
{
	size_t low = 0, high = counts->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (counts->items[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return counts->items + low;
}

struct count_range counts_range(const struct counts *counts, uint64_t first, uint64_t end)
{
	if (!counts || !counts->count)
		return (struct count_range){0};
	return (struct count_range){seek(counts, first), seek(counts, end)};
}

void counts_cancel(struct counts *a, struct counts *b)
{
	if (!a->count || !b->count)
		return;
	for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
		struct count *left = &a->items[i], *right = &b->items[j];
		uint64_t common = left->index == right->index ? MIN(left->value, right->value) : 0;

		left->value -= common;
		right->value -= common;
		i += left->index <= right->index;
		j += right->index <= left->index;
	}
	drop_zeros(a);
	drop_zeros(b);
}
