#include "toolchain/llvm/lines_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "toolchain/llvm/layout.h"
#include "toolchain/llvm/llvm.h"
#include "toolchain/llvm/profraw.h"
#include "toolchain/llvm/spill.h"

#define MAGIC "PKLINES\n"
#define FORMAT_VERSION 1

/* The module's buffers. The first two follow the header, and the others are in NAME.profraw. */
enum {
	COVMAP,
	COVFUN,
	BUILD_ID,
	RECORDS,
	NAMES,
	VTABLES,
	VTABLE_NAMES,
	BUFFERS
};

struct lines_header {
	char magic[8];
	uint32_t format_version;
	uint8_t pointer_size;
	uint8_t clang_major;
	uint8_t is_rustc;
	uint8_t padding;
	uint8_t id[MODULE_ID_BYTES];
	uint64_t version_word;
	uint64_t records_address;
	uint64_t bias_address;
	struct llvm_span counters, bitmaps, heads, nodes;
	uint64_t sizes[BUFFERS];
	uint64_t checksum; /* of all the fields above */
};

_Static_assert(sizeof(struct lines_header) == 184, "the header is a file format");

/* A file of the output directory, open for reading. */
struct stored_file {
	char *path; /* for messages */
	int fd;
	uint64_t size;
};

static struct buffer *buffer_of(struct llvm_module *module, size_t index)
{
	struct buffer *buffers[BUFFERS] = {
		[COVMAP] = &module->covmap,
		[COVFUN] = &module->covfun,
		[BUILD_ID] = &module->build_id,
		[RECORDS] = &module->records.bytes,
		[NAMES] = &module->names,
		[VTABLES] = &module->vtables,
		[VTABLE_NAMES] = &module->vtable_names,
	};

	return buffers[index];
}

static uint64_t checksum_of(const struct lines_header *header)
{
	return XXH3_64bits(header, offsetof(struct lines_header, checksum));
}

static struct lines_header header_of(struct llvm_module *module)
{
	struct lines_header header = {
		.format_version = FORMAT_VERSION,
		.pointer_size = module->records.pointer_size,
		.clang_major = module->clang_major,
		.is_rustc = module->is_rustc,
		.version_word = module->records.version_word,
		.records_address = module->records.address,
		.bias_address = module->bias_address,
		.counters = module->counters,
		.bitmaps = module->bitmaps,
		.heads = module->heads,
		.nodes = module->nodes,
	};

	memcpy(header.magic, MAGIC, sizeof(header.magic));
	memcpy(header.id, module->base.id, sizeof(header.id));
	for (size_t i = 0; i < BUFFERS; i++)
		header.sizes[i] = buffer_of(module, i)->size;
	header.checksum = checksum_of(&header);
	return header;
}

static int write_file(struct llvm_module *module, int dir_fd, const char *name)
{
	struct lines_header header = header_of(module);
	const struct iovec pieces[] = {
		{&header, sizeof(header)},
		{module->covmap.data, module->covmap.size},
		{module->covfun.data, module->covfun.size},
	};

	if (module->spill)
		return llvm_spill_store(module->spill, dir_fd, name, pieces,
					ARRAY_SIZE(pieces) - 1);
	return file_replace_pieces(dir_fd, name, pieces, ARRAY_SIZE(pieces));
}

static char *file_name(const struct module *module)
{
	return text_format("%s.lines", module->name);
}

int llvm_lines_file_keep(struct module *base, const struct elf_file *file, int dir_fd,
			 struct error *error)
{
	struct llvm_module *module = llvm_module_of(base);

	if (!module->spill)
		return 0;

	_cleanup_free_ char *name = file_name(base);
	struct lines_header header = header_of(module);
	const struct iovec front[] = {{&header, sizeof(header)},
				      {module->covmap.data, module->covmap.size}};

	if (!name)
		return error_no_memory(error);

	int r = llvm_spill_start(module->spill, file, dir_fd, name, front, ARRAY_SIZE(front));

	return r < 0 ? error_system(error, r, "cannot read %s", file->path) : 0;
}

int llvm_lines_file_store(struct module *base, const struct destination *destination,
			  struct error *error)
{
	struct llvm_module *module = llvm_module_of(base);
	_cleanup_free_ char *name = file_name(base);

	if (!name)
		return error_no_memory(error);
	/* The program under test may have emptied the directory since the last call. */
	if (!module->is_stored || faccessat(destination->dir_fd, name, F_OK, 0) < 0) {
		int r = write_file(module, destination->dir_fd, name);

		if (r == -ESTALE)
			return error_set(
				error, r,
				"cannot write %s: %s was overwritten while it was being read", name,
				base->path);
		if (r < 0)
			return error_system(error, r, "cannot write %s", name);
		module->is_stored = true;
	}
	if (!json_set_text(destination->entry, "lines", name) ||
	    !json_append(json_get(destination->entry, "files", json_type_array), json_text(name)))
		return error_no_memory(error);
	return 0;
}

static void stored_file_deinit(struct stored_file *file)
{
	free(file->path);
	cleanup_close(&file->fd);
}

static int stored_file_open(struct stored_file *file, const struct stored_module *stored,
			    const char *name, struct error *error)
{
	struct stat status;

	if (!name || strchr(name, '/'))
		return error_set(error, -EBADMSG, "%s/run.json names no proper file for a module",
				 stored->dir_path);
	file->path = text_format("%s/%s", stored->dir_path, name);
	if (!file->path)
		return error_no_memory(error);
	file->fd = openat(stored->dir_fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (file->fd < 0 || fstat(file->fd, &status) < 0)
		return error_system(error, -errno, "cannot read %s", file->path);
	if (!S_ISREG(status.st_mode))
		return error_set(error, -EINVAL, "%s is not a regular file", file->path);
	file->size = status.st_size;
	return 0;
}

static int damaged(const struct stored_file *file, struct error *error)
{
	return error_set(error, -EBADMSG, "%s is cut short or damaged", file->path);
}

/*
 * Explains a failed read. A short file gives -ENODATA, which must not be passed on: from
 * module_load() that code means that the directory is from an old release.
 */
static int read_failed(const struct stored_file *file, int code, struct error *error)
{
	if (code == -ENODATA)
		return damaged(file, error);
	return error_system(error, code, "cannot read %s", file->path);
}

/* Whether the header's values are within the limits that apply to a module from an ELF file. */
static bool is_plausible(const struct lines_header *header)
{
	uint32_t version = LLVM_VERSION(header->version_word);

	for (size_t i = 0; i < BUFFERS; i++)
		if (header->sizes[i] > ELF_MAX_SECTION_BYTES)
			return false;
	return (header->pointer_size == 4 || header->pointer_size == 8) &&
	       version >= LLVM_OLDEST_VERSION && version <= LLVM_NEWEST_VERSION &&
	       header->sizes[RECORDS] && header->counters.size <= MODULE_MAX_COUNTER_BYTES &&
	       header->bitmaps.size <= MODULE_MAX_COUNTER_BYTES &&
	       header->heads.size <= MODULE_MAX_COUNTER_BYTES;
}

static int read_header(const struct stored_file *lines, struct lines_header *header,
		       struct error *error)
{
	uint8_t bytes[sizeof(*header)] = {0};
	struct cursor cursor = cursor_make(lines->path, bytes, MIN(sizeof(bytes), lines->size));
	int r = file_read_at(lines->fd, bytes, cursor_left(&cursor), 0);

	if (r < 0)
		return read_failed(lines, r, error);
	if (!cursor_copy(&cursor, header, sizeof(*header)) ||
	    memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0)
		return damaged(lines, error);
	if (header->format_version > FORMAT_VERSION)
		return error_set(error, -ENOTSUP,
				 "%s has format %u, from a newer profkeep; this one reads up to %d",
				 lines->path, header->format_version, FORMAT_VERSION);
	if (header->checksum != checksum_of(header) || !is_plausible(header) ||
	    lines->size != sizeof(*header) + header->sizes[COVMAP] + header->sizes[COVFUN])
		return damaged(lines, error);
	return 0;
}

static int read_buffers(struct llvm_module *module, const struct lines_header *header,
			const struct stored_file *lines, const struct stored_file *profile,
			struct error *error)
{
	uint64_t profile_bytes = header->counters.size + header->bitmaps.size;
	uint64_t offset = sizeof(*header);

	for (size_t i = BUILD_ID; i < BUFFERS; i++)
		profile_bytes += header->sizes[i];
	if (profile_bytes > profile->size)
		return damaged(profile, error);
	for (size_t i = 0; i < BUFFERS; i++)
		if (header->sizes[i] && !buffer_zeros(buffer_of(module, i), header->sizes[i]))
			return error_no_memory(error);
	for (size_t i = COVMAP; i <= COVFUN; offset += header->sizes[i++]) {
		int r = file_read_at(lines->fd, buffer_of(module, i)->data, header->sizes[i],
				     offset);

		if (r < 0)
			return read_failed(lines, r, error);
	}

	int r = llvm_profraw_read_metadata(module, profile->fd);

	return r < 0 ? read_failed(profile, r, error) : 0;
}

/* Whether the module is the one that was stored, and the one that run.json means. */
static bool has_expected_id(const struct module *module, const struct lines_header *header,
			    json_object *entry)
{
	const char *expected = json_get_text(entry, "id");
	char hex[2 * MODULE_ID_BYTES + 1];

	text_to_hex(module->id, MODULE_ID_BYTES, hex);
	return !memcmp(module->id, header->id, MODULE_ID_BYTES) &&
	       (!expected || !strcmp(expected, hex));
}

static int read_module(struct llvm_module *module, const struct stored_file *lines,
		       const struct stored_file *profile, json_object *entry, struct error *error)
{
	struct lines_header header;
	bool has_sites = false;
	int r = read_header(lines, &header, error);

	if (r < 0)
		return r;
	module->records.pointer_size = header.pointer_size;
	module->records.version_word = header.version_word;
	module->records.address = header.records_address;
	module->bias_address = header.bias_address;
	module->counters = header.counters;
	module->bitmaps = header.bitmaps;
	module->heads = header.heads;
	module->nodes = header.nodes;
	module->clang_major = header.clang_major;
	module->is_rustc = header.is_rustc;
	r = read_buffers(module, &header, lines, profile, error);
	if (r < 0)
		return r;
	llvm_layout_compute_id(module);
	if (!has_expected_id(&module->base, &header, entry))
		return error_set(error, -EBADMSG, "%s or %s is damaged, or is of another build",
				 lines->path, profile->path);
	r = llvm_layout_index_functions(module, profile->path, &has_sites, error);
	if (r < 0 || !has_sites)
		return r;
	return llvm_layout_index_sites(module, profile->path, profile->size, error);
}

int llvm_lines_file_load(const struct stored_module *stored, bool for_labels _unused_,
			 struct module **out, struct error *error)
{
	_cleanup_(stored_file_deinit) struct stored_file lines = {.fd = -1}, profile = {.fd = -1};
	const char *name = json_get_text(stored->entry, "lines");

	if (!name)
		return error_set(error, -ENODATA, "%s is from a release that stored no line tables",
				 stored->dir_path);

	int r = stored_file_open(&lines, stored, name, error);

	if (r < 0)
		return r;
	r = stored_file_open(&profile, stored,
			     json_object_get_string(json_get_item(stored->entry, "files", 0)),
			     error);
	if (r < 0)
		return r;

	struct llvm_module *module = calloc(1, sizeof(*module));

	if (!module)
		return error_no_memory(error);

	_cleanup_(llvm_module_destroy_p) struct module *owner = &module->base;

	module->base.toolchain = &toolchain_llvm;
	r = read_module(module, &lines, &profile, stored->entry, error);
	if (r == 0)
		*out = TAKE_PTR(owner);
	return r;
}
