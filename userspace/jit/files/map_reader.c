#include "jit/files/map_reader.h"

#include <ctype.h>

struct cursor map_next_line(struct cursor *file)
{
	size_t left = cursor_left(file);
	const uint8_t *start = left ? file->data + file->offset : NULL;
	const uint8_t *newline = left ? memchr(start, '\n', left) : NULL;
	struct cursor line = cursor_slice(file, newline ? (size_t)(newline - start) : left);

	if (newline)
		cursor_bytes(file, 1);
	return line;
}

static int peek(struct cursor line)
{
	return cursor_left(&line) ? cursor_u8(&line) : -1;
}

/* Reads a hexadecimal number and the blank after it. */
static bool read_number(struct cursor *line, uint64_t *value)
{
	size_t digits = 0;

	while (peek(*line) == ' ' || peek(*line) == '\t')
		cursor_bytes(line, 1);

	struct cursor after_prefix = *line;

	if (cursor_u8(&after_prefix) == '0' && tolower(cursor_u8(&after_prefix)) == 'x')
		*line = after_prefix;
	for (*value = 0; isxdigit(peek(*line)); digits++) {
		int digit = tolower(cursor_u8(line));

		if (*value >> 60)
			return false;
		*value = *value << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	return digits && isblank(cursor_u8(line));
}

bool map_parse_line(struct cursor line, struct map_entry *entry)
{
	if (!read_number(&line, &entry->address) || !read_number(&line, &entry->size))
		return false;
	entry->name_length = cursor_left(&line);
	entry->name = cursor_bytes(&line, entry->name_length);
	return true;
}
