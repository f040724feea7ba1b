#include "base/cursor.h"

#include <errno.h>

const char *cursor_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->data + cursor->offset, left) : 0;
	const char *text = cursor_bytes(cursor, length + 1);

	return text ? text : "";
}

struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
	struct cursor slice = *cursor;

	slice.failed = !cursor_bytes(cursor, size);
	slice.end = cursor->offset;
	return slice;
}

void cursor_seek(struct cursor *cursor, uint64_t offset)
{
	if (offset > cursor->end)
		cursor->failed = true;
	if (!cursor->failed)
		cursor->offset = offset;
}

void cursor_align(struct cursor *cursor, size_t unit)
{
	cursor_seek(cursor, MIN(ALIGN_UP(cursor->offset, unit), cursor->end));
}

int cursor_check(const struct cursor *cursor, struct error *error)
{
	if (!cursor->failed)
		return 0;
	return error_set(error, -EBADMSG, "%s is cut short or damaged at offset %zu", cursor->name,
			 cursor->offset);
}

int cursor_fail(struct cursor *cursor, struct error *error, const char *what)
{
	cursor->failed = true;
	return error_set(error, -EBADMSG, "%s is damaged at offset %zu: %s", cursor->name,
			 cursor->offset, what);
}
