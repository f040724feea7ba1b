/*
 * A growing run of bytes, which starts zeroed. After a failed allocation `failed` stays set and
 * appends do nothing, so it is enough to check once at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

void buffer_deinit(struct buffer *buffer);

/* Appends `size` zeros. Returns their address, valid until the next append; or NULL. */
void *buffer_zeros(struct buffer *buffer, size_t size);
/* The same for bytes that the caller will fill in. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_bytes(struct buffer *buffer, const void *bytes, size_t size);
/* Appends `text` with its NUL. */
void buffer_string(struct buffer *buffer, const char *text);
/* Appends the low `size` bytes of `value`, little-endian. */
void buffer_uint(struct buffer *buffer, uint64_t value, size_t size);
/* Appends `value` as ULEB128: seven bits in each byte, the lowest first. */
void buffer_uleb(struct buffer *buffer, uint64_t value);
/* Appends zeros until the size is a multiple of `unit`. */
void buffer_align(struct buffer *buffer, size_t unit);

/* Declares `text` as each string of the buffer in turn. A NUL must follow the last. */
#define BUFFER_FOR_EACH_STRING(text, buffer)                                                       \
	for (const char *(text) = (const char *)(buffer)->data;                                    \
	     (text) && (text) < (const char *)(buffer)->data + (buffer)->size;                     \
	     (text) += strlen(text) + 1)
