/*
 * The layouts, from libgcc/libgcov.h, with C's alignment:
 *
 *   gcov_info:     u32 version; ptr next; u32 stamp; u32 checksum (since GCC 12); ptr filename;
 *                  ptr merge[kinds], null for a kind not in use; u32 n_functions; ptr functions
 *   functions:     ptr to a gcov_fn_info, or null, for each
 *   gcov_fn_info:  ptr key, the gcov_info that owns it; u32 ident, lineno_checksum, cfg_checksum;
 *                  and for each kind in use: u32 num; ptr values
 */
#include "toolchain/gcov/metadata.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"
#include "toolchain/gcov/builder.h"
#include "toolchain/gcov/scan.h"

#define MAX_LOADED_SEGMENTS 8
#define MAX_CANDIDATES (2UL * GCOV_MAX_OBJECTS)

struct parser {
	struct gcov_builder builder;
	/* The segments that pointers have led to, relocated. */
	struct loaded {
		uint64_t address;
		struct buffer bytes;
	} loaded[MAX_LOADED_SEGMENTS];
	size_t loaded_count;
};

static void parser_deinit(struct parser *parser)
{
	for (size_t i = 0; i < parser->loaded_count; i++)
		buffer_deinit(&parser->loaded[i].bytes);
}

static int load_segment(struct parser *parser, uint64_t address)
{
	const struct elf_file *file = parser->builder.file;
	const Elf64_Phdr *segment = elf_file_segment(file, address, 1);

	if (!segment || address - segment->p_vaddr >= segment->p_filesz ||
	    segment->p_filesz > MIN(file->size, ELF_MAX_SECTION_BYTES) ||
	    parser->loaded_count == MAX_LOADED_SEGMENTS)
		return gcov_builder_damaged(&parser->builder, "a pointer leads out of the file");

	struct loaded *loaded = &parser->loaded[parser->loaded_count++];
	/* Starting at a multiple of 8 makes an aligned offset an aligned address. */
	size_t skew = segment->p_vaddr % 8, size = segment->p_filesz;
	uint8_t *data = buffer_zeros(&loaded->bytes, skew + size);

	if (!data)
		return error_no_memory(parser->builder.error);
	loaded->address = segment->p_vaddr - skew;

	int r = elf_file_read(file, segment->p_vaddr, data + skew, size, parser->builder.error);

	if (r < 0)
		return r;
	return elf_file_relocate(file, segment->p_vaddr, data + skew, size, parser->builder.error);
}

/* Points `cursor` at an address of the file, and loads that segment if need be. */
static int follow(struct parser *parser, uint64_t address, struct cursor *cursor)
{
	for (size_t i = 0;; i++) {
		int r = i < parser->loaded_count ? 0 : load_segment(parser, address);

		if (r < 0)
			return r;

		const struct loaded *loaded = &parser->loaded[i];

		if (address - loaded->address < loaded->bytes.size) {
			*cursor = cursor_make(parser->builder.file->path, loaded->bytes.data,
					      loaded->bytes.size);
			cursor->offset = address - loaded->address;
			return 0;
		}
	}
}

static uint64_t next_pointer(const struct parser *parser, struct cursor *cursor)
{
	if (parser->builder.file->pointer_size == 4)
		return cursor_u32(cursor);
	cursor_bytes(cursor, -cursor->offset % 8);
	return cursor_u64(cursor);
}

/* 1 when the name of a .gcda file is at `address`, 0 when something else is. */
static int read_path(const struct parser *parser, uint64_t address, char path[PATH_MAX])
{
	const Elf64_Phdr *segment = elf_file_segment(parser->builder.file, address, 1);

	if (!segment)
		return 0;

	size_t size = MIN(PATH_MAX, segment->p_memsz - (address - segment->p_vaddr));
	int r = elf_file_read(parser->builder.file, address, path, size, parser->builder.error);

	if (r < 0)
		return r;
	return memchr(path, '\0', size) && text_ends_with(path, ".gcda");
}

static int read_array(struct parser *parser, struct cursor *cursor, enum gcov_kind kind)
{
	cursor_align(cursor, parser->builder.file->pointer_size);

	uint32_t size = cursor_u32(cursor);

	return gcov_builder_add_array(&parser->builder, kind, next_pointer(parser, cursor), size);
}

static int read_function(struct parser *parser, uint64_t info, uint64_t address)
{
	const struct gcov_module *module = parser->builder.module;
	const struct gcov_object *object = &module->objects[module->object_count - 1];
	struct gcda_identity identity = {0};
	struct cursor cursor;
	int r = address ? follow(parser, address, &cursor) : 0;

	if (r < 0)
		return r;
	if (!address || next_pointer(parser, &cursor) != info)
		return gcov_builder_add_function(&parser->builder, NULL);
	cursor_copy(&cursor, &identity, sizeof(identity));
	r = gcov_builder_add_function(&parser->builder, &identity);
	for (unsigned kind = 0; r == 0 && object->kinds >> kind; kind++)
		if (object->kinds >> kind & 1)
			r = read_array(parser, &cursor, kind);
	return r == 0 && cursor.failed
		       ? gcov_builder_damaged(&parser->builder, "a function is cut short")
		       : r;
}

static int read_functions(struct parser *parser, uint64_t info, uint64_t table, size_t count)
{
	struct cursor cursor;
	int r = follow(parser, table, &cursor);

	if (r < 0)
		return r;
	if (count > cursor_left(&cursor) / parser->builder.file->pointer_size)
		return gcov_builder_damaged(&parser->builder, "a table of functions is cut short");
	for (size_t i = 0; r == 0 && i < count; i++)
		r = read_function(parser, info, next_pointer(parser, &cursor));
	return r;
}

static int adopt_format(struct parser *parser, const struct gcov_format *format)
{
	struct gcov_format *first = &parser->builder.module->format;

	if (!gcov_release_is_known(format->version))
		return error_set(parser->builder.error, -ENOTSUP,
				 "%s was built by GCC %u.%u, and this profkeep knows the releases "
				 "of GCC %d to %d",
				 parser->builder.file->path, format->major, format->minor,
				 GCOV_OLDEST_MAJOR, GCOV_NEWEST_MAJOR);
	if (first->version && first->version != format->version)
		return error_set(
			parser->builder.error, -ENOTSUP,
			"%s mixes objects from GCC %u.%u and GCC %u.%u, as libgcov forbids",
			parser->builder.file->path, first->major, first->minor, format->major,
			format->minor);
	*first = *format;
	return 0;
}

/* Adds the object whose gcov_info is at `info`. A candidate that is no gcov_info is skipped. */
static int read_candidate(struct parser *parser, uint64_t info)
{
	struct gcov_object object = {0};
	struct gcov_format format;
	struct cursor cursor;
	char path[PATH_MAX];
	int r = follow(parser, info, &cursor);

	if (r < 0 || !gcov_format_init(&format, cursor_u32(&cursor)))
		return r;
	next_pointer(parser, &cursor);
	object.stamp = cursor_u32(&cursor);
	object.checksum = format.has_checksum ? cursor_u32(&cursor) : 0;
	r = read_path(parser, next_pointer(parser, &cursor), path);
	/* An unknown release may have the name further on. Find it, to report that release. */
	for (int tries = gcov_release_is_known(format.version) ? 0 : 4; r == 0 && tries; tries--)
		r = read_path(parser, next_pointer(parser, &cursor), path);
	if (r <= 0)
		return r;
	r = adopt_format(parser, &format);
	if (r < 0)
		return r;
	for (unsigned kind = 0; kind < format.kind_count; kind++)
		object.kinds |= (next_pointer(parser, &cursor) != 0) << kind;
	object.function_count = cursor_u32(&cursor);

	uint64_t table = next_pointer(parser, &cursor);

	if (cursor.failed)
		return gcov_builder_damaged(&parser->builder, "an object is cut short");
	/* libgcov writes no file for such an object. */
	if (!object.function_count)
		return 0;
	r = gcov_builder_add_object(&parser->builder, object, path);
	if (r < 0)
		return r;
	return read_functions(parser, info, table, object.function_count);
}

int gcov_metadata_read(struct gcov_module *module, const struct elf_file *file, struct error *error)
{
	_cleanup_(parser_deinit) struct parser parser = {
		.builder = {.module = module, .file = file, .error = error}};
	_cleanup_(buffer_deinit) struct buffer candidates = {0};
	int r = gcov_scan_candidates(file, &candidates, error);
	struct cursor cursor = cursor_make(file->path, candidates.data, candidates.size);

	if (r == 0 && candidates.size / 8 > MAX_CANDIDATES)
		return gcov_builder_past_limit(&parser.builder, "objects", GCOV_MAX_OBJECTS);
	while (r == 0 && cursor_left(&cursor))
		r = read_candidate(&parser, cursor_u64(&cursor));
	return r;
}
