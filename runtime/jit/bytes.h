/* Reading and writing little-endian binary data, without allocating. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
	       "the JIT library is for 64-bit little-endian machines");

static inline uint64_t jit_align8(uint64_t value)
{
	return (value + 7) & ~7ULL;
}

/*
 * Appends to memory, without checking bounds. When `data` is NULL, a writer only counts bytes. So
 * callers write once to measure, allocate `size` bytes, and then write again.
 */
struct jit_writer {
	uint8_t *data;
	size_t size;
};

/* Appends `size` bytes, or that many zeros when `bytes` is NULL. */
static inline void jit_put(struct jit_writer *out, const void *bytes, size_t size)
{
	if (out->data && bytes)
		memcpy(out->data + out->size, bytes, size);
	else if (out->data)
		memset(out->data + out->size, 0, size);
	out->size += size;
}

static inline void jit_put_uint(struct jit_writer *out, uint64_t value, size_t size)
{
	jit_put(out, &value, size);
}

static inline void jit_put_text(struct jit_writer *out, const char *text)
{
	jit_put(out, text, strlen(text) + 1);
}

/*
 * Appends a signed LEB128, which is DWARF's integer of variable length. A value that is not
 * negative also reads correctly as an unsigned LEB128.
 */
static inline void jit_put_leb(struct jit_writer *out, int64_t value)
{
	for (; value < -64 || value > 63; value >>= 7)
		jit_put_uint(out, (value & 0x7f) | 0x80, 1);
	jit_put_uint(out, value & 0x7f, 1);
}

/* Pads what was written since `start` to a multiple of 8 bytes. */
static inline void jit_put_padding(struct jit_writer *out, size_t start)
{
	jit_put(out, NULL, -(out->size - start) % 8);
}

/*
 * Leaves room for a 4-byte DWARF length, and returns its position. Pass that position to
 * jit_end_length(), which stores there the number of bytes written after the length.
 */
static inline size_t jit_begin_length(struct jit_writer *out)
{
	jit_put_uint(out, 0, 4);
	return out->size - 4;
}

static inline void jit_end_length(struct jit_writer *out, size_t start)
{
	jit_put_uint(&(struct jit_writer){out->data, start}, out->size - start - 4, 4);
}

/* A bounds-checked reader. After a read has failed, all later reads give zeros. */
struct jit_reader {
	const uint8_t *data;
	size_t size; /* what is left */
	bool failed;
};

/* Steps over `size` bytes and returns a reader confined to them. */
static inline struct jit_reader jit_take(struct jit_reader *in, uint64_t size)
{
	struct jit_reader part = {in->data, size, false};

	if (!in->data || size > in->size)
		return *in = (struct jit_reader){.failed = true};
	in->data += size;
	in->size -= size;
	return part;
}

/* A reader for `size` bytes at `offset` in `in`. */
static inline struct jit_reader jit_slice(struct jit_reader in, uint64_t offset, uint64_t size)
{
	jit_take(&in, offset);
	return jit_take(&in, size);
}

/* Fills `out` with the next `size` bytes, or with zeros if there are too few. */
static inline bool jit_get(struct jit_reader *in, void *out, size_t size)
{
	struct jit_reader part = jit_take(in, size);

	jit_put(&(struct jit_writer){out, 0}, part.data, size);
	return !part.failed;
}

static inline uint64_t jit_get_uint(struct jit_reader *in, size_t size)
{
	uint64_t value;

	memset(&value, 0, sizeof(value));
	jit_get(in, &value, size);
	return value;
}

/* Reads an unsigned LEB128. It can also be used to skip a signed LEB128. */
static inline uint64_t jit_get_leb(struct jit_reader *in)
{
	uint64_t value = 0, byte = 0x80;

	for (unsigned shift = 0; byte & 0x80; shift += 7) {
		byte = jit_get_uint(in, 1);
		value |= shift < 64 ? (byte & 0x7f) << shift : 0;
	}
	return value;
}

static inline const char *jit_get_text(struct jit_reader *in)
{
	size_t length = in->data ? strnlen((const char *)in->data, in->size) : 0;
	struct jit_reader text = jit_take(in, length + 1);

	return text.failed ? "" : (const char *)text.data;
}
