#include "toolchain/counts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/macros.h"

void counts_deinit(struct counts *counts)
{
	free(counts->items);
	*counts = (struct counts){0};
}

/* The position of the first item whose index is at least `index`. */
static size_t seek(const struct counts *counts, uint64_t index)
{
	size_t low = 0, high = counts->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (counts->items[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Writes the sums of two runs to `out`, and returns how many there are. */
static size_t merge(struct count_range a, struct count_range b, struct count *out)
{
	size_t count = 0;

	while (a.next != a.end || b.next != b.end) {
		struct count sum = {MIN(a.next != a.end ? a.next->index : UINT64_MAX,
					b.next != b.end ? b.next->index : UINT64_MAX),
				    0};

		if (a.next != a.end && a.next->index == sum.index)
			sum.value += a.next++->value;
		if (b.next != b.end && b.next->index == sum.index)
			sum.value += b.next++->value;
		if (sum.value)
			out[count++] = sum;
	}
	return count;
}

/* Only the part of `total` that `more` spans is merged, so that adding a slice is cheap. */
int counts_add(struct counts *total, const struct counts *more)
{
	if (!more->count)
		return 0;

	uint64_t last = more->items[more->count - 1].index;
	size_t start = seek(total, more->items[0].index);
	size_t end = last == UINT64_MAX ? total->count : MAX(start, seek(total, last + 1));
	_cleanup_free_ struct count *sums =
		reallocarray(NULL, end - start + more->count, sizeof(*sums));

	if (!sums || ARRAY_RESERVE(total->items, total->capacity, total->count + more->count) < 0)
		return -ENOMEM;

	size_t count = merge((struct count_range){total->items + start, total->items + end},
			     (struct count_range){more->items, more->items + more->count}, sums);

	if (start + count != end)
		memmove(total->items + start + count, total->items + end,
			(total->count - end) * sizeof(*sums));
	memcpy(total->items + start, sums, count * sizeof(*sums));
	total->count = total->count - (end - start) + count;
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

struct count_range counts_range(const struct counts *counts, uint64_t first, uint64_t end)
{
	if (!counts || !counts->count)
		return (struct count_range){0};
	return (struct count_range){counts->items + seek(counts, first),
				    counts->items + seek(counts, end)};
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

void counts_subtract(struct counts *counts, const struct counts *less)
{
	if (!counts->count || !less->count)
		return;

	size_t at = seek(less, counts->items[0].index);

	for (struct count *item = counts->items; item < counts->items + counts->count; item++) {
		while (at < less->count && less->items[at].index < item->index)
			at++;
		if (at < less->count && less->items[at].index == item->index)
			item->value -= MIN(item->value, less->items[at].value);
	}
	drop_zeros(counts);
}
