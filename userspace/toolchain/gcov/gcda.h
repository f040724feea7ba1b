/*
 * The .gcda format: a header, a summary, and then for each function a record that names it and one
 * record for each kind of counter that the object has. An "image" is such a file in memory, and an
 * image is "sound" if it parses without error.
 *
 * clang's dialect has the summary after the functions, and writes arrays of zeros out in full. Its
 * runtime merges by position, without looking at the records, so an image must follow it exactly.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "toolchain/gcov/format.h"

#define GCDA_MAGIC 0x67636461U /* "gcda" */
#define GCDA_MAX_BYTES (1U << 30)

struct gcda_header {
	struct gcov_format format;
	uint32_t stamp; /* of the compilation; its .gcno has the same */
	uint32_t checksum;
	uint32_t runs;
	uint32_t sum_max; /* of each run's highest arc counter */
};

/* Identifies a function within its object. The .gcda and the .gcno have the same values. */
struct gcda_identity {
	uint32_t ident, line_checksum, graph_checksum;
};

struct gcda_function {
	bool present; /* false when the linker kept another object's copy */
	struct gcda_identity identity;
	unsigned kinds; /* a bit for each kind of counter that has a record */
	struct gcda_array {
		const uint8_t *data; /* NULL when all are 0 */
		uint32_t size;	     /* in 64-bit words */
	} arrays[GCOV_KINDS];
};

struct gcda_reader {
	struct cursor cursor;
	struct gcda_header header;
};

/* -EBADMSG for a damaged image, -EPROTO for an image in a format that is not known. */
int gcda_reader_init(struct gcda_reader *reader, const char *name, const struct buffer *image,
		     struct error *error);
/* Whether all functions have been read, and what remains is the end of a whole image. */
bool gcda_reader_is_at_end(const struct gcda_reader *reader);
/* 1 with the next function, 0 after the last, or -EBADMSG. */
int gcda_read_function(struct gcda_reader *reader, struct gcda_function *function,
		       struct error *error);

static inline uint64_t gcda_word(const struct gcda_array *array, size_t index)
{
	uint64_t word = 0;

	if (array->data)
		memcpy(&word, array->data + index * 8, 8);
	return word;
}

static inline struct cursor gcda_array_cursor(const struct gcda_array *array, const char *name)
{
	return cursor_make(name, array->data, array->data ? array->size * 8UL : 0);
}

/* After a failed allocation, these writers leave `out->failed` set. */
void gcda_write_header(struct buffer *out, const struct gcda_header *header);
/* `identity` is NULL for a function that is not present. */
void gcda_write_function(struct buffer *out, const struct gcov_format *format,
			 const struct gcda_identity *identity);
/* Returns a mark for gcda_end_array(); the array's words are appended between the two calls. */
size_t gcda_begin_array(struct buffer *out, enum gcov_kind kind);
void gcda_end_array(struct buffer *out, const struct gcov_format *format, size_t mark);
/* Writes a whole array. For GCC, an array of zeros is written as just its length. */
void gcda_write_array(struct buffer *out, const struct gcov_format *format, enum gcov_kind kind,
		      const struct gcda_array *array);
void gcda_write_end(struct buffer *out, const struct gcda_header *header);

enum gcda_sign {
	GCDA_ADD,
	GCDA_SUBTRACT, /* stops at 0, and leaves alone the kinds that are not sums */
};

/*
 * Merges `other` into `image`, by each kind's rule; an empty buffer is an image of nothing. On
 * failure `image` is as it was: -ESTALE when the two are of different builds, -EPROTO when they are
 * of different compilers, -EBADMSG when one is damaged.
 */
int gcda_merge(struct buffer *image, const struct buffer *other, enum gcda_sign sign,
	       const char *name, struct error *error);
#define GCDA_STAMP_OFFSET 8
/* Changes the stamp of a sound image, or of sound notes. */
void gcda_set_stamp(struct buffer *image, uint32_t stamp);
