#include "toolchain/gcov/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "toolchain/gcov/clang/clang.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/object_lines.h"
#include "toolchain/gcov/stored.h"
#include "toolchain/source_path.h"

#define DATA_SUFFIX ".gcda"
#define NOTES_SUFFIX ".gcno"

/* The search for the notes of one file's objects. */
struct reading {
	const struct object_file *file;
	struct tables_sink *sink;
	bool has_notes;
	int failure; /* the latest, whose cause is in `error` */
	struct error *error;
};

/* Parses a copy of the tables. */
static int parse(const struct object_tables *tables, struct gcov_notes **out, struct error *error)
{
	struct buffer copy = {0};

	buffer_bytes(&copy, tables->bytes.data, tables->bytes.size);

	int r = copy.failed ? -ENOMEM : gcov_notes_create(&copy, out);

	if (r == -EBADMSG)
		return error_set(error, r,
				 "%s is damaged, or is from a compiler that is not supported",
				 tables->path);
	return r < 0 ? error_no_memory(error) : 0;
}

/* Gives the sink the notes at the real path `path`, unless it has had them. */
static int add_notes(struct tables_sink *sink, const char *path, struct error *error)
{
	_cleanup_(object_tables_deinit) struct object_tables tables = {.path = strdup(path)};
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;
	int r = tables.path ? key_set_add(&sink->seen, key_of_text(path)) : -ENOMEM;

	if (r <= 0)
		return r < 0 ? error_no_memory(error) : 0;
	r = file_read(AT_FDCWD, path, GCOV_NOTES_MAX_BYTES, &tables.bytes);
	if (r < 0)
		return error_system(error, r, "cannot read %s", path);
	r = parse(&tables, &notes, error);
	if (r < 0)
		return r;
	tables.toolchain = notes->format.is_clangs ? &toolchain_clang_gcov : &toolchain_gcov;
	return sink->add(sink, &tables, error);
}

/* Returns 1 if there is a file at `path`, 0 if there is none, or -ENOMEM. */
static int try_notes(void *context, const char *path)
{
	struct reading *reading = context;
	char real[PATH_MAX];

	if (!key_set_has(&reading->sink->seen, key_of_text(path))) {
		if (!realpath(path, real))
			return 0;

		int r = add_notes(reading->sink, real, reading->error);

		if (r == -ENOMEM)
			return r;
		if (r < 0)
			reading->failure = r;
	}
	reading->has_notes = true;
	return 1;
}

/* Like try_notes(), for `name` with the suffix of notes, in the folder of the file at hand. */
static int try_beside(struct reading *reading, const char *name)
{
	const char *path = reading->file->path, *dot = strrchr(name, '.');
	_cleanup_free_ char *notes =
		text_format("%.*s%.*s" NOTES_SUFFIX, (int)(path_base_name(path) - path), path,
			    (int)(dot ? (size_t)(dot - name) : strlen(name)), name);

	return notes ? try_notes(reading, notes) : -ENOMEM;
}

static bool has_text(const uint8_t *data, size_t size, const char *text)
{
	return memmem(data, size, text, strlen(text));
}

/* Whether the file calls on a stock runtime, so that a name of a .gcda file in it is no chance. */
static bool uses_runtime(const struct object_file *file)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].type == SHT_STRTAB &&
		    has_text(file->sections[i].data, file->sections[i].size, "_gcov_init"))
			return true;
	return false;
}

static void note_missing(struct reading *reading, const char *object)
{
	reading->failure =
		error_set(reading->error, -ENOENT,
			  "the " NOTES_SUFFIX " file for %s in %s was not found; build with "
			  "--coverage, and name that file or its folder",
			  object, reading->file->path);
}

static int follow_data_path(struct reading *reading, const char *data_path)
{
	const struct object_file *file = reading->file;
	const char *name = path_base_name(data_path);
	size_t stem = strlen(name) - strlen(DATA_SUFFIX);
	/* A copied tree, or an object from a compiler cache, still names the first build's folder.
	 */
	bool is_beside_first = file->kind == OBJECT_RELOCATABLE && !file->member &&
			       !strncmp(path_base_name(file->path), name, stem + 1);
	int r = is_beside_first ? try_beside(reading, name) : 0;

	if (r == 0)
		r = gcov_notes_try_paths(data_path, try_notes, reading);
	if (r == 0)
		r = try_beside(reading, name);
	if (r == 0 && !strchr(name, '%') && uses_runtime(file))
		note_missing(reading, data_path);
	return MIN(r, 0);
}

/* Follows each string in a section of data that names a .gcda file. 0 or -ENOMEM. */
static int follow_strings(struct reading *reading, const struct object_section *section)
{
	const char *start = (const char *)section->data, *end = start + section->size;

	for (const char *suffix;
	     (suffix = memmem(start, end - start, DATA_SUFFIX, sizeof(DATA_SUFFIX)));
	     start = suffix + sizeof(DATA_SUFFIX)) {
		const char *nul = memrchr(start, '\0', suffix - start);
		const char *path = nul ? nul + 1 : start;

		if (path < suffix && suffix[-1] != '/' && strlen(path) < PATH_MAX &&
		    follow_data_path(reading, path) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Whether the file is for link-time optimisation, and was compiled with --coverage. */
static bool hides_strings(const struct object_file *file)
{
	if (file->kind == OBJECT_BITCODE)
		return has_text(file->data, file->size, "llvm_gcov_init");
	for (size_t i = 0; i < file->section_count; i++) {
		const struct object_section *section = &file->sections[i];

		if (text_starts_with(section->name, ".gnu.lto_.opts"))
			return has_text(section->data, section->size, "-ftest-coverage");
	}
	return false;
}

static int find_notes(struct reading *reading)
{
	const struct object_file *file = reading->file;

	if (file->kind == OBJECT_OTHER && !file->member && text_ends_with(file->path, NOTES_SUFFIX))
		return try_notes(reading, file->path);
	for (size_t i = 0; i < file->section_count; i++) {
		const struct object_section *section = &file->sections[i];

		if ((section->flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
		    follow_strings(reading, section) < 0)
			return -ENOMEM;
	}
	if (reading->has_notes || !hides_strings(file))
		return 0;

	const char *name = path_base_name(file->member ? file->member : file->path);
	int r = try_beside(reading, name);

	if (r == 0)
		note_missing(reading, name);
	return r;
}

static int read_file(const struct object_file *file, struct tables_sink *sink, struct error *error)
{
	struct reading reading = {.file = file, .sink = sink, .error = error};

	if (find_notes(&reading) < 0)
		return error_no_memory(error);
	return reading.failure < 0 ? reading.failure : reading.has_notes;
}

/*
 * Notes that do not say where the compiler ran can be alike for two sources in two folders. Then
 * the folder of `path`, which is the .gcno or the .gcda file, tells them apart. 0 or -ENOMEM.
 */
static int find_key(uint64_t size, uint32_t crc, const char *directory, const char *path,
		    uint64_t *key)
{
	uint64_t content = size << 32 | crc;

	*key = XXH3_64bits(&content, sizeof(content));
	if (directory && *directory == '/')
		return 0;

	_cleanup_free_ char *real = source_path_canonical(path);

	if (!real)
		return -ENOMEM;
	*key = XXH3_64bits_withSeed(real, path_base_name(real) - real, *key);
	return 0;
}

static int add_known(const struct stored_module *stored, bool for_trimming, struct key_set *known,
		     struct error *error)
{
	if (!for_trimming)
		return 0;
	JSON_FOR_EACH(listing, stored->entry, "objects") {
		const char *name = gcov_stored_name(listing, "notes");
		const char *path = json_get_text(listing, "path");
		struct stat status;
		uint64_t key;

		if (!name || !path || fstatat(stored->dir_fd, name, &status, 0) < 0)
			continue;
		if (find_key(status.st_size, json_get_u64(listing, GCOV_NOTES_CRC_KEY),
			     json_get_text(listing, "directory"), path, &key) < 0 ||
		    key_set_add(known, key) < 0)
			return error_no_memory(error);
	}
	return 0;
}

static int trim(struct object_tables *tables, struct key_set *known, bool makes_known _unused_,
		struct error *error)
{
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;
	uint64_t key;
	int r = parse(tables, &notes, error);

	if (r < 0)
		return r;
	if (find_key(notes->bytes.size, notes->crc, notes->directory, tables->path, &key) < 0)
		return error_no_memory(error);
	if (!notes->function_count || key_set_has(known, key))
		buffer_deinit(&tables->bytes);
	else /* GCC's stamp is the time of the build. Without it, the shards of a CI job agree. */
		gcda_set_stamp(&tables->bytes, 0);
	return 0;
}

static int evaluate(const struct object_tables *tables, struct coverage_sink *sink,
		    struct error *error)
{
	_cleanup_(gcov_object_lines_deinit) struct gcov_object_lines lines = {0};
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;
	struct gcov_function_counters none = {.is_discarded = true, .has_conditions = true};
	int r = parse(tables, &notes, error);

	if (r < 0)
		return r;
	gcov_object_lines_start(&lines, notes, tables->path, sink);
	for (size_t i = 0; r == 0 && i < notes->function_count; i++)
		r = gcov_object_lines_add(&lines, &notes->functions[i], &none, error);
	if (r < 0)
		return r;
	return gcov_object_lines_finish(&lines, error);
}

const struct toolchain_objects gcov_objects = {
	.read = read_file,
	.add_known = add_known,
	.trim = trim,
	.evaluate = evaluate,
};
