#include "objects/archive.h"

#include <ar.h>
#include <ctype.h>
#include <errno.h>

#define THIN_MAGIC "!<thin>\n"

bool archive_init(struct archive *archive, const char *path, const void *data, size_t size)
{
	*archive = (struct archive){.cursor = cursor_make(path, data, size)};

	const void *magic = cursor_bytes(&archive->cursor, SARMAG);

	archive->is_thin = magic && !memcmp(magic, THIN_MAGIC, SARMAG);
	return archive->is_thin || (magic && !memcmp(magic, ARMAG, SARMAG));
}

/* The number with which a field of a header begins. Fields are padded with spaces. */
static uint64_t read_decimal(const char *field, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size && isdigit((unsigned char)field[i]); i++)
		value = 10 * value + (field[i] - '0');
	return value;
}

/* A name ends in a slash. One that is too long for the header is "/OFFSET" there. */
static bool read_name(const struct archive *archive, const struct ar_hdr *header,
		      struct archive_member *member)
{
	const char *name = header->ar_name;
	size_t length = sizeof(header->ar_name);

	if (*name == '/') {
		struct cursor names = archive->long_names;

		cursor_bytes(&names, read_decimal(name + 1, length - 1));
		length = cursor_left(&names);
		name = cursor_bytes(&names, length);

		const char *end = name ? memchr(name, '\n', length) : NULL;

		if (!end)
			return false;
		length = end - name;
	}
	while (length && (name[length - 1] == ' ' || name[length - 1] == '/'))
		length--;
	if (length >= sizeof(member->name))
		return false;
	memcpy(member->name, name, length);
	member->name[length] = '\0';
	return true;
}

int archive_next(struct archive *archive, struct archive_member *member, struct error *error)
{
	struct cursor *cursor = &archive->cursor;
	struct ar_hdr header;

	while (cursor_left(cursor)) {
		if (!cursor_copy(cursor, &header, sizeof(header)) ||
		    memcmp(header.ar_fmag, ARFMAG, sizeof(header.ar_fmag)) != 0)
			return cursor_fail(cursor, error, "a member's header is damaged");

		/* The tables of symbols and of long names are inside even a thin archive. */
		bool is_table =
			header.ar_name[0] == '/' && !isdigit((unsigned char)header.ar_name[1]);
		uint64_t size = read_decimal(header.ar_size, sizeof(header.ar_size));
		struct cursor content =
			cursor_slice(cursor, is_table || !archive->is_thin ? size : 0);

		if (cursor->failed)
			return cursor_fail(cursor, error, "a member is cut short");
		cursor_align(cursor, 2);
		if (is_table) {
			if (header.ar_name[1] == '/')
				archive->long_names = content;
			continue;
		}
		if (!read_name(archive, &header, member))
			return cursor_fail(cursor, error, "a member's name is damaged");
		member->size = cursor_left(&content);
		member->data = archive->is_thin ? NULL : cursor_bytes(&content, member->size);
		return 1;
	}
	return 0;
}
