#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/macros.h"

#define PREFAULT_UNIT 65536UL /* a whole number of pages on any machine */

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

/* One call maps fresh pages in half the time of a fault on each. Kernels before 5.14 refuse it. */
static void prefault(uint8_t *bytes, size_t size)
{
	size_t skip = -(uintptr_t)bytes % PREFAULT_UNIT;

	if (size >= 2 * PREFAULT_UNIT)
		madvise(bytes + skip, ALIGN_DOWN(size - skip, PREFAULT_UNIT), MADV_POPULATE_WRITE);
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
	if (buffer->failed || size >= SIZE_MAX / 2 - buffer->size ||
	    ARRAY_RESERVE(buffer->data, buffer->capacity, buffer->size + size + 1) < 0) {
		buffer->failed = true;
		return NULL;
	}
	prefault(buffer->data + buffer->size, size);
	buffer->size += size;
	return buffer->data + buffer->size - size;
}

void *buffer_zeros(struct buffer *buffer, size_t size)
{
	uint8_t *room = buffer_extend(buffer, size);

	return room ? memset(room, 0, size) : NULL;
}

void buffer_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *room = buffer_extend(buffer, size);

	if (room && size)
		memcpy(room, bytes, size);
}

void buffer_string(struct buffer *buffer, const char *text)
{
	buffer_bytes(buffer, text, strlen(text) + 1);
}

void buffer_uint(struct buffer *buffer, uint64_t value, size_t size)
{
	buffer_bytes(buffer, &value, size);
}

void buffer_uleb(struct buffer *buffer, uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = (value & 0x7f) | 0x80;
	bytes[size++] = value;
	buffer_bytes(buffer, bytes, size);
}

void buffer_align(struct buffer *buffer, size_t unit)
{
	buffer_zeros(buffer, ALIGN_UP(buffer->size, unit) - buffer->size);
}
