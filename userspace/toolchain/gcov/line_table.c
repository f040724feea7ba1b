#include "toolchain/gcov/line_table.h"

#include <errno.h>

#include "base/array.h"

void gcov_line_table_deinit(struct gcov_line_table *table)
{
	gcov_sources_deinit(&table->sources);
	free(table->by_block.items);
	free(table->by_line.items);
}

static int want_file(struct coverage_sink *sink, _unused_ const struct source_name *name,
		     void **file)
{
	*file = sink;
	return 0;
}

static int compare_by_block(const void *a, const void *b)
{
	const struct gcov_mention *left = a, *right = b;

	if (left->block != right->block)
		return COMPARE(left->block, right->block);
	return COMPARE(left->position, right->position);
}

static int compare_by_line(const void *a, const void *b)
{
	const struct gcov_mention *left = a, *right = b;

	if (left->line != right->line)
		return COMPARE(left->line, right->line);
	if (left->source != right->source)
		return COMPARE(left->source->index, right->source->index);
	return compare_by_block(a, b);
}

int gcov_line_table_read(struct gcov_line_table *table, const struct gcov_notes *notes,
			 const struct gcov_notes_function *function, size_t block_count)
{
	struct gcov_mentions *by_block = &table->by_block, *by_line = &table->by_line;

	gcov_sources_deinit(&table->sources);
	table->sink.open_file = want_file;
	table->sources = (struct gcov_sources){.sink = &table->sink, .notes = notes};
	by_line->count = 0;

	int r = gcov_mentions_read(by_block, &table->sources, function);

	if (r < 0 || !by_block->count)
		return r;
	qsort(by_block->items, by_block->count, sizeof(*by_block->items), compare_by_block);
	if (by_block->items[by_block->count - 1].block >= block_count)
		return -EBADMSG;
	if (ARRAY_RESERVE(by_line->items, by_line->capacity, by_block->count) < 0)
		return -ENOMEM;
	by_line->count = by_block->count;
	memcpy(by_line->items, by_block->items, by_line->count * sizeof(*by_line->items));
	qsort(by_line->items, by_line->count, sizeof(*by_line->items), compare_by_line);
	return 0;
}

static uint32_t block_of(const struct gcov_mention *mention)
{
	return mention->block;
}

static uint32_t line_of(const struct gcov_mention *mention)
{
	return mention->line;
}

/* The first mention whose key is at least `key`, in a list that is sorted by that key. */
static const struct gcov_mention *seek(const struct gcov_mentions *mentions,
				       uint32_t (*key_of)(const struct gcov_mention *),
				       uint64_t key)
{
	size_t low = 0, high = mentions->count;

	if (!high)
		return NULL;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (key_of(&mentions->items[middle]) < key)
			low = middle + 1;
		else
			high = middle;
	}
	return mentions->items + low;
}

struct gcov_mention_range gcov_line_table_block(const struct gcov_line_table *table, uint32_t block)
{
	return (struct gcov_mention_range){seek(&table->by_block, block_of, block),
					   seek(&table->by_block, block_of, block + 1ULL)};
}

struct gcov_mention_range gcov_line_table_line(const struct gcov_line_table *table, uint32_t line)
{
	return (struct gcov_mention_range){seek(&table->by_line, line_of, line),
					   seek(&table->by_line, line_of, line + 1ULL)};
}

const struct gcov_mention *gcov_line_table_find(const struct gcov_line_table *table, uint32_t block,
						const struct gcov_mention *line)
{
	struct gcov_mention_range range = gcov_line_table_block(table, block);

	GCOV_FOR_EACH_MENTION(mention, range)
		if (gcov_is_same_line(mention, line))
			return mention;
	return NULL;
}
