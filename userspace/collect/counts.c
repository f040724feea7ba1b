#include "collect/counts.h"

#include <errno.h>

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
