/*
 * The one bounds-checked reader of little-endian binary input.
 *
 * Failure is sticky: a read past the end returns zero and fails every later read, so a parser reads
 * a whole record and then asks cursor_check() once. Loops must test `failed`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct cursor {
	const char *name; /* what is being read, for messages */
	const uint8_t *data;
	size_t offset; /* from `data`; after a failure, where it happened */
	size_t end;
	bool failed;
};

static inline struct cursor cursor_make(const char *name, const void *data, size_t size)
{
	return (struct cursor){.name = name, .data = data, .end = size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->failed ? 0 : cursor->end - cursor->offset;
}

/* Steps over `size` bytes and returns the first of them, or NULL. */
static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	if (cursor->failed || size > cursor->end - cursor->offset) {
		cursor->failed = true;
		return NULL;
	}
	cursor->offset += size;
	return cursor->data ? cursor->data + cursor->offset - size : (const uint8_t *)"";
}

/* Fills `out` with the next `size` bytes, or with zeros. */
static inline bool cursor_copy(struct cursor *cursor, void *out, size_t size)
{
	const void *bytes = cursor_bytes(cursor, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
	return bytes;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	/* A pointer's size is known only at run time, and a constant size needs no call. */
	if (size == sizeof(value))
		cursor_copy(cursor, &value, sizeof(value));
	else
		cursor_copy(cursor, &value, size);
	return value;
}

#define cursor_u8(cursor) ((uint8_t)cursor_uint(cursor, 1))
#define cursor_u16(cursor) ((uint16_t)cursor_uint(cursor, 2))
#define cursor_u32(cursor) ((uint32_t)cursor_uint(cursor, 4))
#define cursor_u64(cursor) cursor_uint(cursor, 8)

/* A number in ULEB128: seven bits in each byte, the lowest first. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	uint64_t value = 0;

	if (__builtin_expect(cursor_left(cursor) && cursor->data[cursor->offset] < 0x80, 1))
		return cursor->data[cursor->offset++];
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return cursor->failed ? 0 : value;
	}
	cursor->failed = true;
	return 0;
}

/* Steps over a string that ends in NUL, and returns it. Fails with "" if no NUL is in bounds. */
const char *cursor_string(struct cursor *cursor);
/* Steps over `size` bytes and returns a cursor confined to them, with the same offsets. */
struct cursor cursor_slice(struct cursor *cursor, uint64_t size);
void cursor_seek(struct cursor *cursor, uint64_t offset);
/* Skips to the next multiple of `unit`, or to the end if that comes first. */
void cursor_align(struct cursor *cursor, size_t unit);

/* 0, or -EBADMSG with the name and the offset in `error`. */
int cursor_check(const struct cursor *cursor, struct error *error);
/* Marks the cursor as failed, for data that is in bounds but wrong. Returns -EBADMSG. */
int cursor_fail(struct cursor *cursor, struct error *error, const char *what);
