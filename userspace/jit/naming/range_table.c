#include "jit/naming/range_table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/macros.h"

void range_table_deinit(struct range_table *table)
{
	free(table->items);
	*table = (struct range_table){0};
}

/* The index of the first range that ends after the address. Each word of a stack is looked up. */
static size_t first_after(const struct range_table *table, uint64_t address)
{
	size_t low = 0, high = table->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int range_table_set(struct range_table *table, uint64_t start, uint64_t end, void *value)
{
	size_t first = first_after(table, start), after = first, count = 0;
	struct range parts[3];

	while (after < table->count && table->items[after].start < end)
		after++;
	/* The overlapped ranges give way to the new one, and to what is left of them on each side.
	 */
	if (first < after && table->items[first].start < start) {
		parts[count] = table->items[first];
		parts[count++].end = start;
	}
	if (value)
		parts[count++] = (struct range){start, end, value};
	if (first < after && table->items[after - 1].end > end) {
		parts[count] = table->items[after - 1];
		parts[count++].start = end;
	}
	if (first == after && !count)
		return 0;

	size_t total = table->count - (after - first) + count;

	if (ARRAY_RESERVE(table->items, table->capacity, total) < 0)
		return -ENOMEM;
	if (total != table->count)
		memmove(table->items + first + count, table->items + after,
			(table->count - after) * sizeof(*parts));
	memcpy(table->items + first, parts, count * sizeof(*parts));
	table->count = total;
	return 0;
}

int range_table_copy(struct range_table *to, const struct range_table *from)
{
	if (ARRAY_RESERVE(to->items, to->capacity, from->count) < 0)
		return -ENOMEM;
	if (from->count)
		memcpy(to->items, from->items, from->count * sizeof(*to->items));
	to->count = from->count;
	return 0;
}

const struct range *range_table_overlap(const struct range_table *table, uint64_t start,
					uint64_t end)
{
	size_t at = first_after(table, start);

	return at < table->count && table->items[at].start < end ? &table->items[at] : NULL;
}

void range_table_narrow(const struct range_table *table, uint64_t address, struct range *range)
{
	size_t at = first_after(table, address);

	if (at < table->count && table->items[at].start <= address) {
		range->start = MAX(range->start, table->items[at].start);
		range->end = MIN(range->end, table->items[at].end);
		return;
	}
	if (at > 0)
		range->start = MAX(range->start, table->items[at - 1].end);
	if (at < table->count)
		range->end = MIN(range->end, table->items[at].start);
}

void *range_table_get(const struct range_table *table, uint64_t address)
{
	const struct range *range = range_table_overlap(table, address, address + 1);

	return range ? range->value : NULL;
}
