/* A growing run of bytes. After a failed allocation, `failed` stays set, so check it once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

void buffer_deinit(struct buffer *buffer);

/* Appends `size` zeros and returns the first, or NULL. Valid until the next append. */
void *buffer_zeros(struct buffer *buffer, size_t size);
void buffer_bytes(struct buffer *buffer, const void *bytes, size_t size);
/* The low `size` bytes of `value`, little-endian. */
void buffer_uint(struct buffer *buffer, uint64_t value, size_t size);
void buffer_uleb(struct buffer *buffer, uint64_t value);
void buffer_align(struct buffer *buffer, size_t unit);
