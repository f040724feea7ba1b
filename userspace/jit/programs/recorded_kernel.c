#include "jit/programs/recorded_kernel.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/key_set.h"
#include "base/text.h"
#include "jit/files/perf_features.h"
#include "jit/programs/build_id_cache.h"
#include "toolchain/elf_file.h"

#define SYMBOLS_PATH "/proc/kallsyms"
#define MAX_SYMBOLS_BYTES (256 << 20)
#define MAX_NOTES_BYTES (1 << 20)

static bool is_kernel_s(const struct perf_record *record)
{
	return (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

/* The mapping of the kernel or a module. It is an old PERF_RECORD_MMAP unless it has a build id. */
static bool read_kernel_mapping(const struct perf_record *record, struct perf_mapping_record *out)
{
	struct cursor body = record->body;

	*out = (struct perf_mapping_record){0};
	if (!is_kernel_s(record))
		return false;
	if (record->header.type == PERF_RECORD_MMAP2) {
		out->misc = record->header.misc;
		cursor_copy(&body, &out->fields, sizeof(out->fields));
	} else if (record->header.type == PERF_RECORD_MMAP) {
		cursor_copy(&body, &out->fields, offsetof(struct perf_mapping, major));
	} else {
		return false;
	}
	out->path = cursor_string(&body);
	return !body.failed;
}

/* perf lists the kernel under the path of its vmlinux file, if it found one. */
static struct perf_file_identity find_listed_identity(const struct perf_data *data)
{
	struct cursor table = perf_data_feature(data, PERF_FEATURE_BUILD_IDS);
	struct perf_build_id entry;

	while (perf_build_ids_next(&table, &entry))
		if (entry.mode == PERF_RECORD_MISC_KERNEL &&
		    (!strcmp(entry.path, KERNEL_NAME) || strstr(entry.path, "vmlinux")))
			return entry.identity;
	return (struct perf_file_identity){0};
}

struct recorded_kernel recorded_kernel_read(struct perf_data *data)
{
	struct recorded_kernel kernel = {.identity = find_listed_identity(data),
					 .reference_name = ""};
	struct cursor records = data->records;
	struct perf_mapping_record mapping;
	struct perf_record record;

	/* The kernel's mapping comes before all samples. */
	while (!kernel.is_sampled && perf_data_next(data, &records, &record)) {
		kernel.is_sampled =
			record.header.type == PERF_RECORD_SAMPLE && is_kernel_s(&record);
		if (!read_kernel_mapping(&record, &mapping) ||
		    !text_starts_with(mapping.path, KERNEL_NAME))
			continue;

		struct perf_file_identity identity = perf_mapping_identity(&mapping);

		kernel.reference_name = mapping.path + strlen(KERNEL_NAME);
		kernel.reference_address = mapping.fields.file_offset;
		if (perf_identity_has_build_id(&identity))
			kernel.identity = identity;
	}
	return kernel;
}

struct perf_file_identity running_kernel_identity(void)
{
	_cleanup_(buffer_deinit) struct buffer notes = {0};
	size_t size = 0;

	file_read(AT_FDCWD, "/sys/kernel/notes", MAX_NOTES_BYTES, &notes);

	const void *build_id = elf_notes_build_id(cursor_make("", notes.data, notes.size), &size);

	return build_id ? perf_identity_of_build_id(build_id, size)
			: (struct perf_file_identity){0};
}

bool recorded_kernel_is_running(const struct recorded_kernel *kernel, const struct perf_data *data)
{
	struct perf_file_identity running = running_kernel_identity();
	struct utsname names;

	if (kernel->identity.is_build_id)
		return perf_identity_is_same_build(&kernel->identity, &running);
	return uname(&names) == 0 && !strcmp(names.release, perf_data_kernel_release(data));
}

/* A line is "ADDRESS TYPE NAME", and a module's goes on with "\t[MODULE]". */
struct symbol_line {
	uint64_t address;
	size_t length; /* with the newline */
	const char *name;
	size_t name_length;
	uint64_t module; /* a key for its name, or 0 */
	bool is_code;
};

static struct symbol_line read_line(const char *text)
{
	char *rest, module[64];
	struct symbol_line line = {.length = strcspn(text, "\n"), .name = ""};
	const char *end = text + line.length;

	line.length += *end == '\n';
	line.address = strtoull(text, &rest, 16);
	if (end - rest < 3)
		return line;
	line.is_code = rest[1] == 't' || rest[1] == 'T';
	line.name = rest + 3;
	line.name_length = strcspn(line.name, "\t\n");
	if (line.name + line.name_length < end) {
		const char *tail = line.name + line.name_length;

		snprintf(module, sizeof(module), "%.*s", (int)(end - tail), tail);
		line.module = key_of_text(module) | 1;
	}
	return line;
}

/* 0 if there is no such symbol, or if its address is hidden. */
static uint64_t find_address(const char *symbols, const char *name)
{
	for (struct symbol_line line; *symbols; symbols += line.length) {
		line = read_line(symbols);
		if (line.name_length == strlen(name) && !memcmp(line.name, name, line.name_length))
			return line.address;
	}
	return 0;
}

/* A module has not moved if some of its code still starts where a recorded mapping does. */
static void find_unmoved_modules(struct perf_data *data, const char *symbols, struct key_set *out)
{
	_cleanup_(key_set_deinit) struct key_set starts = {0};
	struct cursor records = data->records;
	struct perf_mapping_record mapping;
	struct perf_record record;

	while (perf_data_next(data, &records, &record) && record.header.type != PERF_RECORD_SAMPLE)
		if (read_kernel_mapping(&record, &mapping))
			key_set_add(&starts, mapping.fields.address);
	for (struct symbol_line line; *symbols; symbols += line.length) {
		line = read_line(symbols);
		if (line.module && line.is_code && key_set_has(&starts, line.address))
			key_set_add(out, line.module);
	}
}

bool recorded_kernel_select_symbols(const struct recorded_kernel *kernel, struct perf_data *data,
				    const char *symbols, struct buffer *out)
{
	_cleanup_(key_set_deinit) struct key_set modules = {0};
	uint64_t address = find_address(symbols, kernel->reference_name);
	bool has_moved = address != kernel->reference_address;

	/* Two builds can have one release, so without a build id it must be the same boot. */
	if (!address || !kernel->reference_address || (has_moved && !kernel->identity.is_build_id))
		return false;
	if (!has_moved)
		find_unmoved_modules(data, symbols, &modules);
	for (struct symbol_line line; *symbols; symbols += line.length) {
		line = read_line(symbols);
		if (!line.module || key_set_has(&modules, line.module))
			buffer_bytes(out, symbols, line.length);
	}
	return true;
}

static bool select_from_file(const struct recorded_kernel *kernel, struct perf_data *data,
			     const char *path, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer symbols = {0};

	return file_read(AT_FDCWD, path, MAX_SYMBOLS_BYTES, &symbols) == 0 &&
	       recorded_kernel_select_symbols(kernel, data, (const char *)symbols.data, out);
}

bool recorded_kernel_find_symbols(const struct recorded_kernel *kernel, struct perf_data *data,
				  const char *cache, struct buffer *out)
{
	if (recorded_kernel_is_running(kernel, data) &&
	    select_from_file(kernel, data, SYMBOLS_PATH, out))
		return true;
	if (!cache || !kernel->identity.is_build_id)
		return false;

	_cleanup_free_ char *cached = build_id_cache_path(cache, &kernel->identity, "kallsyms");

	return cached && select_from_file(kernel, data, cached, out);
}

void running_kernel_add_to_cache(const char *cache)
{
	struct perf_file_identity identity = running_kernel_identity();
	_cleanup_free_ char *path = build_id_cache_path(cache, &identity, "kallsyms");
	_cleanup_(buffer_deinit) struct buffer symbols = {0};

	if (!path || access(path, F_OK) == 0 ||
	    file_read(AT_FDCWD, SYMBOLS_PATH, MAX_SYMBOLS_BYTES, &symbols) < 0 ||
	    !find_address((const char *)symbols.data, "_stext") ||
	    !build_id_cache_make_room(cache, &identity, KERNEL_NAME))
		return;

	/* The kernel hides these addresses from other users. */
	mode_t mask = umask(0077);

	file_replace(AT_FDCWD, path, symbols.data, symbols.size);
	umask(mask);
}
