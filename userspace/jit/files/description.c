#include "jit/files/description.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "jit/files/map_reader.h"
#include "jit/files/node_paths.h"

void description_deinit(struct description *description)
{
	free(description->name);
	buffer_deinit(&description->line_record);
	buffer_deinit(&description->lines);
	buffer_deinit(&description->inlines);
}

void dump_places_note(struct dump_places *places, const struct dump_record *record)
{
	if (record->prefix.type == JITDUMP_LOAD)
		places->load = record->offset;
	else if (record->prefix.type == JITDUMP_LINES)
		places->lines = record->offset;
	else if (record->prefix.type == JITDUMP_INLINES)
		places->inlines = record->offset;
	else if (record->prefix.type == JITDUMP_UNWINDING)
		places->unwinding = record->offset;
}

static int set_name(struct description *description, const char *name, size_t length)
{
	description->name = strndup(name, length);
	if (!description->name)
		return -ENOMEM;
	text_make_printable(description->name);
	description->function.name = description->name;
	return 0;
}

/* The body of the record at `offset`; empty for offset 0. */
static struct cursor body_at(struct cursor dump, size_t offset)
{
	struct dump_record record;

	cursor_seek(&dump, offset);
	if (!offset || !dump_read_record(&dump, &record))
		return cursor_make(dump.name, NULL, 0);
	return record.body;
}

static int compare_lines(const void *left, const void *right)
{
	const struct profkeep_jit_line *a = left, *b = right;

	return COMPARE(a->offset, b->offset);
}

/* Appends the entries that lie in the function. Of those with one address, the last counts. */
static void read_entries(struct cursor body, uint64_t first_address, uint64_t code_size,
			 struct buffer *out)
{
	struct profkeep_jit_line last = {0};
	struct jitdump_lines lines;
	struct jitdump_line entry;
	const char *file;

	cursor_copy(&body, &lines, sizeof(lines));
	while (lines.count-- && !out->failed && (file = dump_read_line(&body, &entry))) {
		uint64_t offset = entry.address - first_address;

		if (!out->size && dump_line_leads(offset))
			offset = 0;
		if (offset >= code_size || entry.line > INT32_MAX)
			continue;
		/* The byte 0xff stands for the file before. Erlang gives line 0 no file. */
		if (!file[0] || !strcmp(file, "\xff") || (last.file && !strcmp(file, last.file)))
			file = last.file;
		if (!file)
			continue;
		if (out->size && offset == last.offset)
			out->size -= sizeof(last);
		last = (struct profkeep_jit_line){offset, entry.line, file};
		buffer_bytes(out, &last, sizeof(last));
	}
}

static int read_lines(struct description *description, struct cursor body,
		      const struct jitdump_load *load, const char *name, uint64_t shift)
{
	struct buffer *copy = &description->line_record, *lines = &description->lines;
	struct profkeep_jit_function *function = &description->function;

	if (!cursor_left(&body))
		return 0;
	buffer_bytes(copy, body.data + body.offset, cursor_left(&body));
	if (copy->failed)
		return -ENOMEM;
	body = cursor_make(body.name, copy->data, copy->size);
	node_paths_restore(body, load, name);
	read_entries(body, load->address + shift, load->code_size, lines);
	if (lines->failed)
		return -ENOMEM;
	function->lines = (const struct profkeep_jit_line *)lines->data;
	function->line_count = lines->size / sizeof(*function->lines);
	array_sort_unless_sorted(lines->data, function->line_count, sizeof(*function->lines),
				 compare_lines);
	return 0;
}

static int read_inlines(struct description *description, struct cursor body)
{
	struct profkeep_jit_function *function = &description->function;
	struct buffer *out = &description->inlines;
	struct jitdump_lines head;
	struct jitdump_inline entry;
	size_t open_calls = 0;

	cursor_copy(&body, &head, sizeof(head));
	while (head.count-- && cursor_copy(&body, &entry, sizeof(entry))) {
		struct profkeep_jit_inline call = {entry.offset,    entry.size, entry.depth,
						   entry.call_line, NULL,	NULL};

		call.call_file = cursor_string(&body);
		call.name = cursor_string(&body);
		if (!call.call_file[0] || !call.name[0] || call.depth > open_calls ||
		    (uint64_t)call.offset + call.size > function->size)
			break;
		open_calls = call.depth + 1;
		buffer_bytes(out, &call, sizeof(call));
	}
	function->inlines = (const struct profkeep_jit_inline *)out->data;
	function->inline_count = out->size / sizeof(*function->inlines);
	return out->failed ? -ENOMEM : 0;
}

static void read_frame(struct description *description, struct cursor body)
{
	struct jitdump_unwinding unwinding;

	cursor_copy(&body, &unwinding, sizeof(unwinding));

	struct cursor table = cursor_slice(&body, unwinding.size - unwinding.header_size);

	/* The JIT library may put zeros before a table; see runtime/jit/layout.h. */
	for (struct cursor ahead = table; !cursor_u32(&ahead) && !ahead.failed;)
		table = ahead;

	size_t size = cursor_left(&table);

	if (size && jit_frame_find(cursor_bytes(&table, size), size, 0, &description->frame) < 0)
		description->frame = (struct jit_frame){0};
}

int description_read_dump(struct description *description, struct cursor dump,
			  const struct dump_places *places, uint64_t line_shift)
{
	struct dump_load load;

	dump_read_load(body_at(dump, places->load), &load);
	description->function.size = load.fields.code_size;
	description->function.code = load.code;
	read_frame(description, body_at(dump, places->unwinding));

	int r = set_name(description, load.name, strlen(load.name));

	if (r < 0)
		return r;
	r = read_lines(description, body_at(dump, places->lines), &load.fields, load.name,
		       line_shift);
	if (r < 0 || !description->function.line_count)
		return r;
	return read_inlines(description, body_at(dump, places->inlines));
}

int description_read_map(struct description *description, struct cursor map, size_t line_offset)
{
	struct map_entry entry = {.name = ""};

	cursor_seek(&map, line_offset);
	map_parse_line(map_next_line(&map), &entry);
	if (entry.name_length > 1 && entry.name[entry.name_length - 1] == '\r')
		entry.name_length--;
	description->function.size = entry.size;
	return set_name(description, entry.name, entry.name_length);
}
