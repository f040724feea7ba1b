#include "jit/dump_moves.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "jit/dump_reader.h"

/* A load, and the records that describe it. A record that is absent is all zeros. */
struct loaded_function {
	uint64_t index;
	struct dump_record lines;
	struct dump_record unwinding;
	struct dump_record load;
};

struct loaded_functions {
	struct loaded_function *items; /* sorted by code index */
	size_t count;
	size_t capacity;
	uint64_t unused_index; /* the search for a new code index starts here */
};

static void loaded_functions_deinit(struct loaded_functions *functions)
{
	free(functions->items);
}

static int compare_indexes(const void *left, const void *right)
{
	const struct loaded_function *a = left, *b = right;

	return COMPARE(a->index, b->index);
}

/* Puts the record in its place in `function`. False if it is not a part of a function. */
static bool add_part(struct loaded_function *function, const struct dump_record *record)
{
	if (record->prefix.type == JITDUMP_LINES)
		function->lines = *record;
	else if (record->prefix.type == JITDUMP_UNWINDING)
		function->unwinding = *record;
	else if (record->prefix.type == JITDUMP_LOAD)
		function->load = *record;
	else
		return false;
	return true;
}

static int list_functions(struct cursor records, struct loaded_functions *functions)
{
	struct loaded_function next = {0};
	struct dump_record record;
	struct jitdump_load load;

	while (dump_read_record(&records, &record)) {
		add_part(&next, &record);
		if (record.prefix.type != JITDUMP_LOAD)
			continue;
		if (ARRAY_RESERVE(functions->items, functions->capacity, functions->count + 1) < 0)
			return -ENOMEM;
		if (cursor_copy(&record.body, &load, sizeof(load))) {
			next.index = load.index;
			functions->items[functions->count++] = next;
		}
		next = (struct loaded_function){0};
	}
	if (functions->count)
		qsort(functions->items, functions->count, sizeof(next), compare_indexes);
	return 0;
}

static const struct loaded_function *find_function(const struct loaded_functions *functions,
						   uint64_t index)
{
	struct loaded_function key = {.index = index};

	if (!functions->count)
		return NULL;
	return bsearch(&key, functions->items, functions->count, sizeof(key), compare_indexes);
}

/* Appends a record, if it is present. */
static void put_record(struct dump_record record, struct buffer *out)
{
	size_t size = cursor_left(&record.body);

	if (!record.prefix.size)
		return;
	buffer_bytes(out, &record.prefix, sizeof(record.prefix));
	buffer_bytes(out, cursor_bytes(&record.body, size), size);
}

/* The same, with `head` in place of the first `size` bytes of the body, which has been read. */
static void put_with_head(struct dump_record *record, const void *head, size_t size,
			  struct buffer *out)
{
	size_t rest = cursor_left(&record->body);

	buffer_bytes(out, &record->prefix, sizeof(record->prefix));
	buffer_bytes(out, head, size);
	buffer_bytes(out, cursor_bytes(&record->body, rest), rest);
}

static void put_moved_lines(struct dump_record record, uint64_t distance, struct buffer *out)
{
	struct jitdump_lines lines;
	struct jitdump_line line;

	if (!cursor_copy(&record.body, &lines, sizeof(lines)))
		return;

	struct cursor entries = record.body;
	size_t first = entries.offset,
	       first_in_out = out->size + sizeof(record.prefix) + sizeof(lines);

	lines.address += distance;
	put_with_head(&record, &lines, sizeof(lines), out);
	for (size_t at = first; !out->failed && lines.count-- && dump_read_line(&entries, &line);
	     at = entries.offset) {
		line.address += distance;
		memcpy(out->data + first_in_out + (at - first), &line, sizeof(line));
	}
}

/* A move maps only the code. A table that was mapped after it could hide a new neighbour. */
static void put_unmapped_table(struct dump_record record, struct buffer *out)
{
	struct jitdump_unwinding unwinding;

	if (!cursor_copy(&record.body, &unwinding, sizeof(unwinding)))
		return;
	unwinding.mapped_size = 0;
	put_with_head(&record, &unwinding, sizeof(unwinding), out);
}

static void put_move_as_load(struct loaded_functions *functions, struct dump_record *record,
			     struct buffer *out)
{
	struct jitdump_move move;
	struct jitdump_load load;

	if (!cursor_copy(&record->body, &move, sizeof(move)))
		return;

	const struct loaded_function *function = find_function(functions, move.index);

	if (!function)
		return;

	struct dump_record copy = function->load;

	cursor_copy(&copy.body, &load, sizeof(load));
	put_moved_lines(function->lines, move.address - load.address, out);
	put_unmapped_table(function->unwinding, out);
	while (find_function(functions, functions->unused_index))
		functions->unused_index++;
	load.pid = move.pid;
	load.tid = move.tid;
	load.vma = move.address;
	load.address = move.address;
	load.index = functions->unused_index++;
	copy.prefix.time_ns = record->prefix.time_ns;
	put_with_head(&copy, &load, sizeof(load), out);
}

int dump_moves_replace(struct cursor records, struct buffer *out)
{
	_cleanup_(loaded_functions_deinit) struct loaded_functions functions = {0};
	struct loaded_function next = {0};
	struct dump_record record;

	if (list_functions(records, &functions) < 0)
		return -ENOMEM;
	/* perf gives lines and a table to the next load, so they wait here until theirs comes. */
	while (dump_read_record(&records, &record)) {
		if (record.prefix.type == JITDUMP_MOVE) {
			put_move_as_load(&functions, &record, out);
		} else if (!add_part(&next, &record)) {
			put_record(record, out);
		} else if (record.prefix.type == JITDUMP_LOAD) {
			put_record(next.lines, out);
			put_record(next.unwinding, out);
			put_record(next.load, out);
			next = (struct loaded_function){0};
		}
	}
	return out->failed ? -ENOMEM : 0;
}

bool dump_moves_exist(struct cursor records)
{
	struct dump_record record;

	while (dump_read_record(&records, &record))
		if (record.prefix.type == JITDUMP_MOVE)
			return true;
	return false;
}
