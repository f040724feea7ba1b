#include "toolchain/gcov/gcda.h"

#include <errno.h>

#include "base/cleanup.h"
#include "toolchain/gcov/values.h"

#define TAG_SUMMARY 0xa1000000U
#define TAG_COUNTERS(kind) (0x01a10000U + ((uint32_t)(kind) << 17))
#define SUMMARY_BYTES 8
/* The summary of GCC 4.8, as clang writes it: two unused words, and then the runs. */
#define TAG_OLD_SUMMARY 0xa3000000U
#define OLD_SUMMARY_WORDS 3
#define CLANG_END_BYTES 8

static int other_compiler(const char *name, const struct gcov_format *format, struct error *error)
{
	if (format->is_clangs)
		return error_set(error, -EPROTO, "%s is from another compiler, a release of clang",
				 name);
	return error_set(error, -EPROTO, "%s is from another compiler, GCC %u.%u", name,
			 format->major, format->minor);
}

static uint32_t peek_tag(struct cursor cursor)
{
	return cursor_u32(&cursor);
}

static int read_summary(struct cursor *cursor, struct gcda_header *header, struct error *error)
{
	bool is_old = header->format.version == GCOV_OLD_CLANG_VERSION;
	uint32_t length = is_old ? OLD_SUMMARY_WORDS : SUMMARY_BYTES / header->format.length_unit;

	if (cursor_u32(cursor) != (is_old ? TAG_OLD_SUMMARY : TAG_SUMMARY) ||
	    cursor_u32(cursor) != length)
		return cursor_fail(cursor, error, "no summary");
	if (is_old)
		cursor_bytes(cursor, 8);
	header->runs = cursor_u32(cursor);
	header->sum_max = is_old ? 0 : cursor_u32(cursor);
	return cursor_check(cursor, error);
}

/* Reads the summary that follows clang's functions, and makes the cursor end with them. */
static int read_late_summary(struct gcda_reader *reader, struct error *error)
{
	struct cursor ahead = reader->cursor;

	while (peek_tag(ahead) == GCOV_TAG_FUNCTION || peek_tag(ahead) == TAG_COUNTERS(GCOV_ARCS)) {
		cursor_bytes(&ahead, 4);
		cursor_bytes(&ahead, cursor_u32(&ahead) * 4ULL);
	}
	reader->cursor.end = ahead.offset;

	int r = read_summary(&ahead, &reader->header, error);

	if (r < 0)
		return r;
	cursor_bytes(&ahead, CLANG_END_BYTES);
	return cursor_check(&ahead, error);
}

int gcda_reader_init(struct gcda_reader *reader, const char *name, const struct buffer *image,
		     struct error *error)
{
	struct cursor *cursor = &reader->cursor;
	struct gcda_header *header = &reader->header;

	*reader = (struct gcda_reader){.cursor = cursor_make(name, image->data, image->size)};
	if (cursor_u32(cursor) != GCDA_MAGIC ||
	    !gcov_format_init(&header->format, cursor_u32(cursor)))
		return error_set(error, -EBADMSG, "%s is not a .gcda file", name);
	header->stamp = cursor_u32(cursor);
	header->format.is_clangs = gcov_release_is_clangs(header->format.version) &&
				   peek_tag(*cursor) == GCOV_TAG_FUNCTION;
	if (header->format.is_clangs)
		return read_late_summary(reader, error);
	if (!gcov_release_is_known(header->format.version))
		return other_compiler(name, &header->format, error);
	header->checksum = header->format.has_checksum ? cursor_u32(cursor) : 0;
	return read_summary(cursor, header, error);
}

bool gcda_reader_is_at_end(const struct gcda_reader *reader)
{
	if (reader->header.format.is_clangs)
		return !cursor_left(&reader->cursor);
	return cursor_left(&reader->cursor) == 4 && peek_tag(reader->cursor) == 0;
}

int gcda_read_function(struct gcda_reader *reader, struct gcda_function *function,
		       struct error *error)
{
	const struct gcov_format *format = &reader->header.format;
	struct cursor *cursor = &reader->cursor;
	/* libgcov never shortens a file, so anything may follow the closing 0. */
	uint32_t tag = cursor_left(cursor) ? cursor_u32(cursor) : 0;

	function->present = false;
	function->kinds = 0;
	if (!tag)
		return cursor_check(cursor, error);

	uint64_t length = (uint64_t)cursor_u32(cursor) * format->length_unit;

	if (tag != GCOV_TAG_FUNCTION || (length && length != sizeof(function->identity)))
		return cursor_fail(cursor, error, "a record that is not a function's");
	function->present = length;
	if (length)
		cursor_copy(cursor, &function->identity, length);
	for (unsigned kind = 0; length && kind < format->kind_count; kind++) {
		if (peek_tag(*cursor) != TAG_COUNTERS(kind))
			continue;
		cursor_bytes(cursor, 4);

		/* A negative length stands for that many bytes of zeros. */
		int64_t bytes = (int64_t)(int32_t)cursor_u32(cursor) * format->length_unit;

		if (bytes % 8 || labs(bytes) > GCDA_MAX_BYTES ||
		    (bytes < 0 && (format->is_clangs || gcov_rule_of(kind) == GCOV_VALUES)))
			return cursor_fail(cursor, error, "a bad length of counters");
		function->kinds |= 1U << kind;
		function->arrays[kind] = (struct gcda_array){
			.data = bytes > 0 ? cursor_bytes(cursor, bytes) : NULL,
			.size = labs(bytes) / 8,
		};
	}
	return cursor->failed ? cursor_check(cursor, error) : 1;
}

static void write_tag(struct buffer *out, uint32_t tag, uint32_t length)
{
	buffer_uint(out, tag | (uint64_t)length << 32, 8);
}

static void write_summary(struct buffer *out, const struct gcda_header *header)
{
	if (header->format.version == GCOV_OLD_CLANG_VERSION) {
		write_tag(out, TAG_OLD_SUMMARY, OLD_SUMMARY_WORDS);
		buffer_uint(out, 0, 8);
		buffer_uint(out, header->runs, 4);
		return;
	}
	write_tag(out, TAG_SUMMARY, SUMMARY_BYTES / header->format.length_unit);
	buffer_uint(out, header->runs, 4);
	buffer_uint(out, header->format.is_clangs ? 0 : header->sum_max, 4);
}

void gcda_write_header(struct buffer *out, const struct gcda_header *header)
{
	uint32_t head[] = {GCDA_MAGIC, header->format.version, header->stamp, header->checksum};

	buffer_bytes(out, head, sizeof(head) - (header->format.has_checksum ? 0 : 4));
	if (!header->format.is_clangs)
		write_summary(out, header);
}

void gcda_write_function(struct buffer *out, const struct gcov_format *format,
			 const struct gcda_identity *identity)
{
	write_tag(out, GCOV_TAG_FUNCTION, identity ? sizeof(*identity) / format->length_unit : 0);
	if (identity)
		buffer_bytes(out, identity, sizeof(*identity));
}

size_t gcda_begin_array(struct buffer *out, enum gcov_kind kind)
{
	write_tag(out, TAG_COUNTERS(kind), 0);
	return out->size;
}

void gcda_end_array(struct buffer *out, const struct gcov_format *format, size_t mark)
{
	uint32_t length = (out->size - mark) / format->length_unit;

	if (!out->failed)
		memcpy(out->data + mark - sizeof(length), &length, sizeof(length));
}

void gcda_write_array(struct buffer *out, const struct gcov_format *format, enum gcov_kind kind,
		      const struct gcda_array *array)
{
	uint32_t length = array->size * (8 / format->length_unit);
	uint64_t any = format->is_clangs || gcov_rule_of(kind) == GCOV_VALUES;

	for (size_t i = 0; array->data && !any && i < array->size; i++)
		any = gcda_word(array, i);
	write_tag(out, TAG_COUNTERS(kind), any ? length : -length);
	if (any && array->data)
		buffer_bytes(out, array->data, array->size * 8UL);
	else if (any && array->size)
		buffer_zeros(out, array->size * 8UL);
}

void gcda_write_end(struct buffer *out, const struct gcda_header *header)
{
	if (header->format.is_clangs)
		write_summary(out, header);
	buffer_uint(out, 0, header->format.is_clangs ? CLANG_END_BYTES : 4);
}

void gcda_set_stamp(struct buffer *image, uint32_t stamp)
{
	memcpy(image->data + GCDA_STAMP_OFFSET, &stamp, sizeof(stamp));
}

struct gcda_merger {
	const struct gcov_format *format;
	enum gcda_sign sign;
	struct buffer out;
};

static uint64_t merge_word(enum gcov_rule rule, enum gcda_sign sign, uint64_t a, uint64_t b)
{
	if (sign == GCDA_ADD)
		return gcov_combine(rule, a, b);
	if (rule == GCOV_COUNT)
		return a - MIN(a, b);
	return rule == GCOV_SUM ? a - b : a;
}

/* Each merge_ function appends to merger->out, and returns false if its inputs differ in shape. */
static bool merge_sites(struct gcda_merger *merger, enum gcov_kind kind, const struct gcda_array *a,
			const struct gcda_array *b)
{
	struct cursor from_a = gcda_array_cursor(a, ""), from_b = gcda_array_cursor(b, "");
	size_t mark = gcda_begin_array(&merger->out, kind);

	while (cursor_left(&from_a) && cursor_left(&from_b)) {
		struct gcov_values values, other;

		gcov_values_read(&values, &from_a);
		gcov_values_read(&other, &from_b);
		if (merger->sign == GCDA_ADD)
			gcov_values_add(&values, &other);
		else
			gcov_values_subtract(&values, &other);
		gcov_values_write(&values, &merger->out);
	}
	gcda_end_array(&merger->out, merger->format, mark);
	return !from_a.failed && !from_b.failed && !cursor_left(&from_a) && !cursor_left(&from_b);
}

static bool merge_array(struct gcda_merger *merger, enum gcov_kind kind, const struct gcda_array *a,
			const struct gcda_array *b)
{
	enum gcov_rule rule = gcov_rule_of(kind);

	if (rule == GCOV_VALUES)
		return merge_sites(merger, kind, a, b);
	if (a->size != b->size)
		return false;
	if (!b->data) {
		gcda_write_array(&merger->out, merger->format, kind, a);
		return true;
	}

	size_t mark = gcda_begin_array(&merger->out, kind);

	for (size_t i = 0; i < a->size; i++)
		buffer_uint(&merger->out,
			    merge_word(rule, merger->sign, gcda_word(a, i), gcda_word(b, i)), 8);
	gcda_end_array(&merger->out, merger->format, mark);
	return true;
}

static bool merge_function(struct gcda_merger *merger, const struct gcda_function *a,
			   const struct gcda_function *b)
{
	const struct gcda_function *kept = a->present || merger->sign == GCDA_SUBTRACT ? a : b;
	bool both = a->present && b->present;

	if (both &&
	    (a->kinds != b->kinds || memcmp(&a->identity, &b->identity, sizeof(a->identity)) != 0))
		return false;
	gcda_write_function(&merger->out, merger->format, kept->present ? &kept->identity : NULL);
	for (unsigned kind = 0; kept->kinds >> kind; kind++) {
		if (!(kept->kinds >> kind & 1))
			continue;
		if (!both)
			gcda_write_array(&merger->out, merger->format, kind, &kept->arrays[kind]);
		else if (!merge_array(merger, kind, &a->arrays[kind], &b->arrays[kind]))
			return false;
	}
	return true;
}

/* This is libgcov's own rule, which changed with GCC 12. */
static bool is_same_build(const struct gcda_header *a, const struct gcda_header *b)
{
	return a->format.has_checksum ? a->checksum == b->checksum : a->stamp == b->stamp;
}

static int merge_images(struct gcda_merger *merger, struct gcda_reader *a, struct gcda_reader *b,
			struct error *error)
{
	struct gcda_header header = a->header;

	if (header.format.version != b->header.format.version ||
	    header.format.is_clangs != b->header.format.is_clangs)
		return other_compiler(a->cursor.name, &header.format, error);
	if (!is_same_build(&header, &b->header))
		return error_set(error, -ESTALE, "%s is from another build", a->cursor.name);
	header.runs = merge_word(GCOV_COUNT, merger->sign, header.runs, b->header.runs);
	header.sum_max = merge_word(GCOV_SUM, merger->sign, header.sum_max, b->header.sum_max);
	gcda_write_header(&merger->out, &header);
	for (;;) {
		struct gcda_function from_a, from_b;
		int more_a = gcda_read_function(a, &from_a, error);
		int more_b = more_a < 0 ? more_a : gcda_read_function(b, &from_b, error);

		if (more_b < 0)
			return more_b;
		if (!more_a && !more_b)
			break;
		/* clang's stamp covers only the flow graphs, so it stays when functions move. */
		if (header.format.is_clangs && from_a.present && from_b.present &&
		    from_a.identity.line_checksum != from_b.identity.line_checksum)
			return error_set(error, -ESTALE, "%s is from another build",
					 a->cursor.name);
		if (more_a != more_b || !merge_function(merger, &from_a, &from_b))
			return cursor_fail(&a->cursor, error, "its functions are not the object's");
	}
	gcda_write_end(&merger->out, &header);
	return merger->out.failed ? error_no_memory(error) : 0;
}

int gcda_merge(struct buffer *image, const struct buffer *other, enum gcda_sign sign,
	       const char *name, struct error *error)
{
	struct gcda_reader a, b;
	struct gcda_merger merger = {.format = &a.header.format, .sign = sign};
	int r;

	if (!other->size || (!image->size && sign == GCDA_SUBTRACT))
		return 0;
	if (image->size) {
		r = gcda_reader_init(&a, name, image, error);
		if (r == 0)
			r = gcda_reader_init(&b, name, other, error);
		if (r == 0)
			r = merge_images(&merger, &a, &b, error);
	} else {
		buffer_bytes(&merger.out, other->data, other->size);
		r = merger.out.failed ? error_no_memory(error) : 0;
	}
	if (r < 0) {
		buffer_deinit(&merger.out);
		return r;
	}
	buffer_deinit(image);
	*image = merger.out;
	return 0;
}
