/*
 * Each of the file's constructors is walked (see runtime/gcov/clang/walk.h). An object's
 * constructor passes a writeout function to the runtime, and a walk of that function gives the
 * object's path and counters. A constructor that cannot be walked might be an object's too, so the
 * objects that were found must account for every call of the runtime's function.
 */
#include "toolchain/gcov/clang/objects.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"
#include "runtime/gcov/clang/writeout.h"
#include "toolchain/code/code.h"
#include "toolchain/gcov/builder.h"
#include "toolchain/gcov/clang/image.h"

#define CALL_BYTES 5

struct object_reader {
	struct gcov_builder builder;
	struct clang_image image;
	uint64_t registrar;
	size_t registered_count; /* with the objects that have no functions */
};

static void reader_deinit(struct object_reader *reader)
{
	clang_image_deinit(&reader->image);
}

/* A quick test, which spares nearly every file the search for the runtime's messages. */
static bool may_have_runtime(const struct elf_file *file)
{
	static const char *const imports[] = {"fdopen", "fseek", "ftell", "mkdir", "mmap"};
	const struct elf_section *section = elf_file_section(file, ".dynstr");
	_cleanup_(buffer_deinit) struct buffer names = {0};
	struct error ignored;

	if (!section || !elf_file_dynamic(file, DT_NEEDED) ||
	    elf_file_read_section(file, section, &names, &ignored) < 0)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(imports); i++)
		if (!names.size || !memmem(names.data, names.size, imports[i], strlen(imports[i])))
			return false;
	return true;
}

/* Whether the data has `text`, and then the byte `last`. */
static bool has_text(struct code *code, const char *text, uint8_t last)
{
	size_t length = strlen(text);
	struct code_chunk chunk;

	for (code_chunk_init(&chunk, AREA_DATA); code_chunk_next(code, &chunk);) {
		const uint8_t *end = chunk.data + chunk.size;

		for (const uint8_t *at = chunk.data; (at = memmem(at, end - at, text, length));
		     at++)
			if (at + length < end && at[length] == last)
				return true;
	}
	return false;
}

/* The colon is checked apart, so that profkeep itself does not match. */
static bool has_runtime_and_paths(struct code *code)
{
	return has_text(code, "merge previous GCDA file", ':') && has_text(code, ".gcda", '\0');
}

static size_t count_calls(struct code *code, uint64_t target)
{
	struct code_chunk chunk;
	size_t count = 0;

	for (code_chunk_init(&chunk, AREA_CODE); code_chunk_next(code, &chunk);) {
		for (size_t at = 0; at < chunk.own_size && at + CALL_BYTES <= chunk.size; at++) {
			int32_t distance;

			/* 0xe8 is a call, and 0xe9 a jump. */
			if ((chunk.data[at] & 0xfe) != 0xe8)
				continue;
			memcpy(&distance, chunk.data + at + 1, sizeof(distance));
			count += chunk.address + at + CALL_BYTES + distance == target;
		}
	}
	return count;
}

static int not_understood(const struct object_reader *reader, const char *object)
{
	return error_set(
		reader->builder.error, -ENOTSUP,
		"%s was built with clang's --coverage, and the code that describes %s has a "
		"form that this profkeep cannot read",
		reader->builder.file->path, object);
}

static bool read_path(struct object_reader *reader, uint64_t address, char path[PATH_MAX])
{
	uint64_t byte;

	for (size_t i = 0; i < PATH_MAX && clang_image_read(&reader->image, address + i, 1, &byte);
	     i++) {
		path[i] = (char)byte;
		if (!byte)
			return text_ends_with(path, ".gcda");
	}
	return false;
}

static int adopt_format(struct object_reader *reader, uint32_t version)
{
	struct gcov_format *format = &reader->builder.module->format;
	const char *path = reader->builder.file->path;

	if (!gcov_release_is_clangs(version))
		return error_set(
			reader->builder.error, -ENOTSUP,
			"%s was built with clang's --coverage for the format %08x, and this "
			"profkeep knows 408* and B11*",
			path, version);
	if (format->version && format->version != version)
		return error_set(reader->builder.error, -ENOTSUP,
				 "%s mixes objects from two releases of clang's --coverage, whose "
				 "formats differ",
				 path);
	gcov_format_init(format, version);
	format->is_clangs = true;
	return 0;
}

static int add_function(struct object_reader *reader, const struct writeout *writeout,
			const struct writeout_function *function)
{
	struct gcda_identity identity = {function->index, function->checksum, writeout->stamp};

	/* Each function takes some bytes to describe, so this ends a loop that would not end. */
	if (reader->builder.module->function_count > reader->builder.file->size)
		return gcov_builder_damaged(&reader->builder,
					    "more functions than the file can hold");

	int r = gcov_builder_add_function(&reader->builder, &identity);

	if (r < 0)
		return r;
	return gcov_builder_add_array(&reader->builder, GCOV_ARCS, function->counters,
				      function->counter_count);
}

static int read_object(struct object_reader *reader, struct writeout *writeout, const char *path)
{
	struct gcov_object object = {.stamp = writeout->stamp, .kinds = 1U << GCOV_ARCS};
	struct writeout_function function;
	int r = adopt_format(reader, writeout->version), more = 0;

	while (r == 0 && (more = writeout_next(writeout, &function)) > 0) {
		if (function.index == 0)
			r = gcov_builder_add_object(&reader->builder, object, path);
		if (r == 0)
			r = add_function(reader, writeout, &function);
	}
	return more < 0 ? not_understood(reader, path) : r;
}

/* Adds the object that a constructor registers, if it registers one. */
static int read_constructor(struct object_reader *reader, uint64_t constructor)
{
	struct writeout writeout;
	struct walk_call call;
	struct walk walk;
	char path[PATH_MAX];

	walk_start(&walk, clang_image_read, &reader->image, constructor);
	for (int i = 0; i <= WRITEOUT_MAX_OTHER_CALLS && walk_on(&walk, &call) == WALK_CALLS; i++) {
		if (!writeout_knows(&call, 2) ||
		    !writeout_begin(&writeout, clang_image_read, &reader->image,
				    call.arguments[0].bits) ||
		    !read_path(reader, writeout.path, path))
			continue;
		if (reader->registered_count++ && reader->registrar != call.target)
			return not_understood(reader, path);
		reader->registrar = call.target;
		return read_object(reader, &writeout, path);
	}
	return 0;
}

static int read_constructors(struct object_reader *reader)
{
	const struct elf_file *file = reader->builder.file;
	const struct elf_section *section = elf_file_section(file, ".init_array");
	uint64_t start = section ? section->address : elf_file_dynamic(file, DT_INIT_ARRAY);
	uint64_t size = section ? section->size : elf_file_dynamic(file, DT_INIT_ARRAYSZ);
	uint64_t constructor;
	int r = 0;

	for (uint64_t at = 0; r == 0 && at < MIN(size, file->size); at += 8) {
		if (!clang_image_read(&reader->image, start + at, 8, &constructor))
			break;
		r = read_constructor(reader, constructor);
	}
	return reader->image.failure < 0 ? reader->image.failure : r;
}

int clang_objects_read(struct gcov_module *module, const struct elf_file *file, uint64_t *registrar,
		       struct error *error)
{
	_cleanup_(reader_deinit) struct object_reader reader = {
		.builder = {.module = module, .file = file, .error = error},
		.image = {.file = file, .error = error},
	};
	_cleanup_(code_deinit) struct code code;

	code_init_for_data(&code, file);
	if (!may_have_runtime(file) || !has_runtime_and_paths(&code))
		return code.failed ? error_set(error, -EIO, "cannot read %s", file->path) : 0;
	if (file->machine != EM_X86_64 || file->pointer_size != 8)
		return error_set(
			error, -ENOTSUP,
			"%s was built with clang's --coverage, which is supported only for "
			"x86-64; use -fprofile-instr-generate -fcoverage-mapping",
			file->path);

	int r = read_constructors(&reader);

	if (r < 0)
		return r;
	if (!reader.registered_count ||
	    count_calls(&code, reader.registrar) > reader.registered_count || code.failed)
		return not_understood(&reader, "its counters");
	*registrar = reader.registrar;
	return 0;
}
