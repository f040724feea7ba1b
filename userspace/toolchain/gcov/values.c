#include "toolchain/gcov/values.h"

static struct gcov_value *find(struct gcov_values *values, uint64_t value)
{
	for (uint32_t i = 0; i < values->count; i++)
		if (values->items[i].value == value)
			return &values->items[i];
	return NULL;
}

static void add_one(struct gcov_values *values, struct gcov_value item)
{
	struct gcov_value *same = find(values, item.value), *rarest = values->items;

	if (same) {
		same->times += item.times;
		return;
	}
	if (values->count < GCOV_MAX_VALUES) {
		values->items[values->count++] = item;
		return;
	}
	for (uint32_t i = 1; i < values->count; i++)
		if (values->items[i].times < rarest->times)
			rarest = &values->items[i];
	if (rarest->times < item.times)
		*rarest = item;
	values->dropped = true;
}

void gcov_values_read(struct gcov_values *values, struct cursor *cursor)
{
	uint64_t total = cursor_u64(cursor);

	values->total = gcov_values_total(total);
	values->dropped = values->total != total;
	values->count = 0;
	for (uint64_t left = cursor_u64(cursor); left && !cursor->failed; left--) {
		struct gcov_value item;

		if (cursor_copy(cursor, &item, sizeof(item)))
			add_one(values, item);
	}
}

void gcov_values_write(const struct gcov_values *values, struct buffer *out)
{
	buffer_uint(out, values->dropped ? -values->total : values->total, 8);
	buffer_uint(out, values->count, 8);
	buffer_bytes(out, values->items, values->count * sizeof(values->items[0]));
}

void gcov_values_add(struct gcov_values *values, const struct gcov_values *other)
{
	values->total += other->total;
	values->dropped |= other->dropped;
	for (uint32_t i = 0; i < other->count; i++)
		add_one(values, other->items[i]);
}

void gcov_values_subtract(struct gcov_values *values, const struct gcov_values *other)
{
	unsigned __int128 listed = 0;

	values->total -= MIN(values->total, other->total);
	for (uint32_t i = 0; i < other->count; i++) {
		struct gcov_value *same = find(values, other->items[i].value);

		if (same)
			same->times -= MIN(same->times, other->items[i].times);
	}
	for (uint32_t i = 0; i < values->count; i++)
		listed += values->items[i].times;
	/* `other` may have a total alone, and GCC rejects a value seen more often than its site. */
	for (uint32_t i = 0; listed > values->total && i < values->count; i++)
		values->items[i].times =
			(unsigned __int128)values->items[i].times * values->total / listed;
}
