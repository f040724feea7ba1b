/*
 * The file is a header, the build id, the records, the counters, the bitmaps, the names, the
 * vtables and their names, and the value profiles, each padded to 8 bytes. It is what the stock
 * runtime would write in a process whose load bias is 0.
 */
#include "toolchain/llvm/profraw.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "toolchain/llvm/mending.h"
#include "toolchain/llvm/names.h"
#include "toolchain/llvm/races.h"
#include "toolchain/llvm/sources.h"

static const struct cause unknown_mapping = CAUSE_VARIANT(
	cause_unsupported_module, true,
	"read that file with the llvm-profdata and llvm-cov of the module's compiler");

static uint64_t padding(uint64_t size)
{
	return -size % 8;
}

static void put(struct buffer *out, uint64_t value)
{
	buffer_uint(out, value, 8);
}

static void put_padded(struct buffer *out, const void *bytes, size_t size)
{
	buffer_bytes(out, bytes, size);
	buffer_align(out, 8);
}

/* The distance from the records to `address`, in the width of the module's pointers. */
static uint64_t distance(const struct llvm_records *records, uint64_t address)
{
	address -= records->address;
	return records->pointer_size == 4 ? (uint32_t)address : address;
}

/* Appends the header and the build id. Neither depends on the counts. */
static void encode_header(const struct llvm_module *module, struct buffer *out)
{
	const struct llvm_records *records = &module->records;
	uint32_t version = LLVM_VERSION(records->version_word);
	size_t id_size = module->build_id.size;

	put(out, llvm_profraw_magic(records));
	put(out, records->version_word);
	put(out, id_size ? 8 + ALIGN_UP(id_size, 8) : 0);
	put(out, module->function_count);
	put(out, 0); /* padding before the counters */
	put(out, module->base.counter_count);
	put(out, padding(module->counters.size));
	if (version >= 9) {
		put(out, module->bitmaps.size);
		put(out, padding(module->bitmaps.size));
	}
	if (llvm_records_have_uniform_fields(records))
		buffer_zeros(out, LLVM_UNIFORM_HEADER_BYTES);
	put(out, module->names.size);
	put(out, distance(records, module->counters.address));
	if (version >= 9)
		put(out, distance(records, module->bitmaps.address));
	put(out, 0); /* the address of the names, which no reader uses */
	if (version >= 10) {
		put(out, module->vtables.size / (records->pointer_size == 4 ? 16 : 24));
		put(out, module->vtable_names.size);
	}
	put(out, llvm_records_value_kinds(records) - 1);
	if (id_size) {
		put(out, id_size);
		put_padded(out, module->build_id.data, id_size);
	}
}

static void encode_single_bytes(const struct llvm_tally *tally, struct buffer *out)
{
	size_t size = tally->module->counters.size;
	uint8_t *bytes = buffer_zeros(out, size);

	for (size_t i = 0; bytes && i < size; i++)
		bytes[i] = tally->counters[i] ? 0 : 0xff;
}

/* The large parts are written from where they are. 0 or a negative errno. */
static int write_file(const struct llvm_tally *tally, int dir_fd, const char *name)
{
	static const uint64_t zeros;
	const struct llvm_module *module = tally->module;
	_cleanup_(buffer_deinit) struct buffer header = {0}, single_bytes = {0}, values = {0};
	void *counters = tally->counters;

	encode_header(module, &header);
	if (llvm_module_is_single_byte(module)) {
		encode_single_bytes(tally, &single_bytes);
		counters = single_bytes.data;
	}
	llvm_values_encode(&tally->values, &values);
	if (header.failed || single_bytes.failed || values.failed)
		return -ENOMEM;

	const struct iovec parts[] = {
		{header.data, header.size},
		{module->records.bytes.data, module->records.bytes.size},
		{counters, module->counters.size},
		{tally->bitmaps, module->bitmaps.size},
		{module->names.data, module->names.size},
		{module->vtables.data, module->vtables.size},
		{module->vtable_names.data, module->vtable_names.size},
		{values.data, values.size},
	};
	struct iovec pieces[2 * ARRAY_SIZE(parts)];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		pieces[2 * i] = parts[i];
		pieces[2 * i + 1] = (struct iovec){(void *)&zeros, padding(parts[i].iov_len)};
	}
	return file_replace_pieces(dir_fd, name, pieces, ARRAY_SIZE(pieces));
}

static int write_mended(struct llvm_tally *tally, bool *mended,
			const struct destination *destination, const char *name)
{
	_cleanup_(counts_deinit) struct counts raises = {0};
	int r = tally->mends ? llvm_mending_run(tally, &raises, mended, destination->findings) : 0;

	if (r == 0)
		r = write_file(tally, destination->dir_fd, name);
	llvm_mending_undo(tally, &raises);
	for (size_t i = 0; r == 0 && destination->mending && i < raises.count; i++)
		r = counts_append(destination->mending, raises.items[i].index,
				  raises.items[i].value);
	return r;
}

/* Fills in the module's entry in run.json. */
static bool describe(struct llvm_module *module, const bool *mended, const char *file,
		     json_object *entry)
{
	json_object *files = json_get(entry, "files", json_type_array);
	json_object *names = json_set_array(entry, "mended");
	size_t count = 0;

	if (!files)
		files = json_set_array(entry, "files");
	for (size_t i = 0; i < module->function_count; i++) {
		if (!mended[i] || count++ >= LLVM_MAX_LISTED_MENDED)
			continue;

		const char *name = llvm_names_get(&module->base, i);

		if (!json_append(names, json_text(name ? name : "?")))
			return false;
	}
	if (module->clang_major && !json_set_u64(entry, "clang_major", module->clang_major))
		return false;
	if (module->is_rustc && !json_set_bool(entry, "rustc", true))
		return false;
	return names && json_set_u64(entry, "mended_count", count) &&
	       json_set_u64(entry, "raw_version", LLVM_VERSION(module->records.version_word)) &&
	       json_set_text(entry, "kind", llvm_module_kind(module)) &&
	       json_append(files, json_text(file));
}

static char *file_name(const struct module *module)
{
	return text_format("%s.profraw", module->name);
}

int llvm_profraw_write(struct tally *base, const struct destination *destination,
		       struct error *error)
{
	struct llvm_tally *tally = llvm_tally_of(base);
	_cleanup_free_ char *name = file_name(base->module);
	_cleanup_free_ bool *mended = calloc(tally->module->function_count + 1, sizeof(*mended));
	struct error why;

	if (!name || !mended)
		return error_no_memory(error);
	llvm_tally_check_silence(tally, destination->findings);
	if (llvm_sources_check_versions(tally->module, &why) < 0)
		findings_add(destination->findings, &unknown_mapping, base->module->path,
			     "%s; its counts are kept in %s, but cannot be mended or reported",
			     why.text, name);
	if (llvm_races_note(tally, destination->findings) < 0)
		return error_no_memory(error);

	int r = write_mended(tally, mended, destination, name);

	if (r == -ENOMEM)
		return error_no_memory(error);
	if (r < 0)
		return error_system(error, r, "cannot write %s", name);
	if (!describe(tally->module, mended, name, destination->entry))
		return error_no_memory(error);
	return 0;
}

/* Adds a file of llvm_profraw_write() to the tally, or nothing if any part of it is damaged. */
static int decode(struct llvm_tally *tally, struct cursor cursor, struct error *error)
{
	const struct llvm_module *module = tally->module;
	_cleanup_(buffer_deinit) struct buffer front = {0};
	_cleanup_(llvm_values_deinit) struct llvm_values values = {0};

	encode_header(module, &front);
	put_padded(&front, module->records.bytes.data, module->records.bytes.size);
	if (front.failed || llvm_values_init(&values, module) < 0)
		return error_no_memory(error);

	const void *found = cursor_bytes(&cursor, front.size);

	if (found && memcmp(found, front.data, front.size) != 0)
		return error_set(error, -EBADMSG, "%s is not a profile of %s", cursor.name,
				 module->base.path);

	struct cursor counters = cursor_slice(&cursor, ALIGN_UP(module->counters.size, 8));
	const uint8_t *bitmaps = cursor_bytes(&cursor, ALIGN_UP(module->bitmaps.size, 8));

	cursor_bytes(&cursor, ALIGN_UP(module->names.size, 8) + module->vtables.size +
				      ALIGN_UP(module->vtable_names.size, 8));
	if (llvm_values_decode(&values, &cursor) < 0)
		return error_no_memory(error);
	if (cursor_left(&cursor))
		return cursor_fail(&cursor, error, "data after the end of the profile");
	if (cursor.failed)
		return cursor_check(&cursor, error);
	llvm_tally_add_raw(tally, counters, bitmaps);
	return llvm_values_merge(&tally->values, &values) < 0 ? error_no_memory(error) : 0;
}

int llvm_profraw_load(struct tally *base, int dir_fd, json_object *entry, struct error *error)
{
	struct llvm_tally *tally = llvm_tally_of(base);
	json_object *files = json_get(entry, "files", json_type_array);
	_cleanup_(buffer_deinit) struct buffer bytes = {0};

	if (!files || !json_object_array_length(files))
		return 0;

	const char *name = json_object_get_string(json_object_array_get_idx(files, 0));

	if (!name || strchr(name, '/'))
		return error_set(error, -EBADMSG, "run.json names no profile of %s",
				 base->module->path);

	int r = file_read(dir_fd, name, LLVM_MAX_PROFILE_BYTES, &bytes);

	if (r < 0)
		return error_system(error, r, "cannot read %s", name);
	return decode(tally, cursor_make(name, bytes.data, bytes.size), error);
}

/* Fills `buffer` from the file at *offset, and advances *offset past the data and its padding. */
static int read_padded(int fd, struct buffer *buffer, uint64_t *offset)
{
	uint64_t start = *offset;

	*offset += ALIGN_UP(buffer->size, 8);
	return file_read_at(fd, buffer->data, buffer->size, start);
}

int llvm_profraw_read_metadata(struct llvm_module *module, int fd)
{
	static const uint8_t header_words[] = {[8] = 11, [9] = 14, [10] = 16, [11] = 19};
	uint64_t offset = 8 * header_words[LLVM_VERSION(module->records.version_word)];

	if (module->build_id.size)
		offset += 8; /* its size */

	int r = read_padded(fd, &module->build_id, &offset);

	if (r < 0)
		return r;
	r = read_padded(fd, &module->records.bytes, &offset);
	if (r < 0)
		return r;
	offset += ALIGN_UP(module->counters.size, 8) + ALIGN_UP(module->bitmaps.size, 8);
	r = read_padded(fd, &module->names, &offset);
	if (r < 0)
		return r;
	r = read_padded(fd, &module->vtables, &offset);
	if (r < 0)
		return r;
	return read_padded(fd, &module->vtable_names, &offset);
}
