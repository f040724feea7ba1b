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

#include "base/array.h"
#include "base/text.h"
#include "toolchain/gcov/scan.h"

#define MAX_LOADED_SEGMENTS 8
#define MAX_CANDIDATES (2UL * GCOV_MAX_OBJECTS)
#define MAX_PATH_BYTES_IN_ALL (256 << 20)

struct parser {
	struct gcov_module *module;
	const struct elf_file *file;
	struct error *error;
	size_t path_bytes;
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

static int damaged(const struct parser *parser, const char *what)
{
	return error_set(parser->error, -EBADMSG, "%s has damaged gcov metadata: %s",
			 parser->file->path, what);
}

static int past_limit(const struct parser *parser, const char *what, size_t limit)
{
	return error_set(parser->error, -EFBIG, "%s has more %s than the limit of %zu",
			 parser->file->path, what, limit);
}

static int load_segment(struct parser *parser, uint64_t address)
{
	const struct elf_file *file = parser->file;
	const Elf64_Phdr *segment = elf_file_segment(file, address, 1);

	if (!segment || address - segment->p_vaddr >= segment->p_filesz ||
	    segment->p_filesz > MIN(file->size, ELF_MAX_SECTION_BYTES) ||
	    parser->loaded_count == MAX_LOADED_SEGMENTS)
		return damaged(parser, "a pointer leads out of the file");

	struct loaded *loaded = &parser->loaded[parser->loaded_count++];
	/* Starting at a multiple of 8 makes an aligned offset an aligned address. */
	size_t skew = segment->p_vaddr % 8, size = segment->p_filesz;
	uint8_t *data = buffer_zeros(&loaded->bytes, skew + size);

	if (!data)
		return error_no_memory(parser->error);
	loaded->address = segment->p_vaddr - skew;

	int r = elf_file_read(file, segment->p_vaddr, data + skew, size, parser->error);

	if (r < 0)
		return r;
	return elf_file_relocate(file, segment->p_vaddr, data + skew, size, parser->error);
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
			*cursor = cursor_make(parser->file->path, loaded->bytes.data,
					      loaded->bytes.size);
			cursor->offset = address - loaded->address;
			return 0;
		}
	}
}

static uint64_t next_pointer(const struct parser *parser, struct cursor *cursor)
{
	if (parser->file->pointer_size == 4)
		return cursor_u32(cursor);
	cursor_bytes(cursor, -cursor->offset % 8);
	return cursor_u64(cursor);
}

/* 1 when the name of a .gcda file is at `address`, 0 when something else is. */
static int read_path(const struct parser *parser, uint64_t address, char path[PATH_MAX])
{
	const Elf64_Phdr *segment = elf_file_segment(parser->file, address, 1);

	if (!segment)
		return 0;

	size_t size = MIN(PATH_MAX, segment->p_memsz - (address - segment->p_vaddr));
	int r = elf_file_read(parser->file, address, path, size, parser->error);

	if (r < 0)
		return r;
	return memchr(path, '\0', size) && text_ends_with(path, ".gcda");
}

static int read_array(struct parser *parser, struct cursor *cursor, enum gcov_kind kind)
{
	struct gcov_module *module = parser->module;
	struct gcov_array array = {
		.function = module->function_count - 1, .kind = kind, .rule = gcov_rule_of(kind)};

	cursor_align(cursor, parser->file->pointer_size);
	array.size = cursor_u32(cursor);
	array.address = next_pointer(parser, cursor);
	if (!array.size)
		return 0;

	const Elf64_Phdr *segment = elf_file_segment(parser->file, array.address, array.size * 8UL);

	if (!segment || !(segment->p_flags & PF_W) || array.address % 8)
		return damaged(parser, "counters lie outside writable memory");
	if (array.rule == GCOV_VALUES && array.size % GCOV_SITE_WORDS)
		return damaged(parser, "a value profile has a bad size");
	module->base.counter_count += array.size;
	if (module->base.counter_count > MODULE_MAX_COUNTER_BYTES / 8)
		return past_limit(parser, "counters", MODULE_MAX_COUNTER_BYTES / 8);
	if (ARRAY_RESERVE(module->arrays, module->array_capacity, module->array_count + 1) < 0)
		return error_no_memory(parser->error);
	module->arrays[module->array_count++] = array;
	module->functions[array.function].array_count++;
	return 0;
}

static int read_function(struct parser *parser, uint64_t info, uint64_t address)
{
	struct gcov_module *module = parser->module;
	const struct gcov_object *object = &module->objects[module->object_count - 1];
	struct gcov_function *function = &module->functions[module->function_count++];
	struct cursor cursor;

	*function = (struct gcov_function){.object = module->object_count - 1,
					   .first_array = module->array_count};
	if (!address)
		return 0;

	int r = follow(parser, address, &cursor);

	if (r < 0 || next_pointer(parser, &cursor) != info)
		return r;
	function->present = true;
	cursor_copy(&cursor, &function->identity, sizeof(function->identity));
	for (unsigned kind = 0; r == 0 && object->kinds >> kind; kind++)
		if (object->kinds >> kind & 1)
			r = read_array(parser, &cursor, kind);
	return r == 0 && cursor.failed ? damaged(parser, "a function is cut short") : r;
}

static int read_functions(struct parser *parser, uint64_t info, uint64_t table, size_t count)
{
	struct gcov_module *module = parser->module;
	struct cursor cursor;
	int r = follow(parser, table, &cursor);

	if (r < 0)
		return r;
	if (count > cursor_left(&cursor) / parser->file->pointer_size)
		return damaged(parser, "a table of functions is cut short");
	if (module->function_count + count > GCOV_MAX_FUNCTIONS)
		return past_limit(parser, "functions", GCOV_MAX_FUNCTIONS);
	if (ARRAY_RESERVE(module->functions, module->function_capacity,
			  module->function_count + count) < 0)
		return error_no_memory(parser->error);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = read_function(parser, info, next_pointer(parser, &cursor));
	return r;
}

static int adopt_format(struct parser *parser, const struct gcov_format *format)
{
	struct gcov_format *first = &parser->module->format;

	if (!gcov_release_is_known(format->version))
		return error_set(parser->error, -ENOTSUP,
				 "%s was built by GCC %u.%u, and this profkeep knows the releases "
				 "of GCC %d to %d",
				 parser->file->path, format->major, format->minor,
				 GCOV_OLDEST_MAJOR, GCOV_NEWEST_MAJOR);
	if (first->version && first->version != format->version)
		return error_set(
			parser->error, -ENOTSUP,
			"%s mixes objects from GCC %u.%u and GCC %u.%u, as libgcov forbids",
			parser->file->path, first->major, first->minor, format->major,
			format->minor);
	*first = *format;
	return 0;
}

static int add_object(struct parser *parser, struct gcov_object object, const char *path)
{
	struct gcov_module *module = parser->module;

	parser->path_bytes += strlen(path);
	if (parser->path_bytes > MAX_PATH_BYTES_IN_ALL)
		return past_limit(parser, "bytes of paths", MAX_PATH_BYTES_IN_ALL);
	if (module->object_count == GCOV_MAX_OBJECTS)
		return past_limit(parser, "objects", GCOV_MAX_OBJECTS);
	if (ARRAY_RESERVE(module->objects, module->object_capacity, module->object_count + 1) < 0)
		return error_no_memory(parser->error);
	object.path = strdup(path);
	if (!object.path)
		return error_no_memory(parser->error);
	module->objects[module->object_count++] = object;
	module->kinds |= object.kinds;
	module->has_relative_path |= path[0] != '/';
	module->has_pattern |= !!strchr(path, '%');
	return 0;
}

/* Adds the object whose gcov_info is at `info`. A candidate that is no gcov_info is skipped. */
static int read_candidate(struct parser *parser, uint64_t info)
{
	struct gcov_object object = {.first_function = parser->module->function_count};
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
		return damaged(parser, "an object is cut short");
	/* libgcov writes no file for such an object. */
	if (!object.function_count)
		return 0;
	r = add_object(parser, object, path);
	if (r < 0)
		return r;
	return read_functions(parser, info, table, object.function_count);
}

int gcov_metadata_read(struct gcov_module *module, const struct elf_file *file, struct error *error)
{
	_cleanup_(parser_deinit) struct parser parser = {
		.module = module, .file = file, .error = error};
	_cleanup_(buffer_deinit) struct buffer candidates = {0};
	int r = gcov_scan_candidates(file, &candidates, error);
	struct cursor cursor = cursor_make(file->path, candidates.data, candidates.size);

	if (r == 0 && candidates.size / 8 > MAX_CANDIDATES)
		return past_limit(&parser, "objects", GCOV_MAX_OBJECTS);
	while (r == 0 && cursor_left(&cursor))
		r = read_candidate(&parser, cursor_u64(&cursor));
	return r;
}
