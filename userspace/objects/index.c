#include "objects/index.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "output/directory.h"
#include "toolchain/registry.h"

#define MAX_FILE_BYTES (1ULL << 32)
#define NAME_BYTES sizeof(NEVER_RUN_FOLDER "/0123456789abcdef0123456789abcdef")

void object_index_deinit(struct object_index *index)
{
	json_object_put(TAKE_PTR(index->entries));
}

size_t object_index_count(const struct object_index *index)
{
	return index->entries ? json_object_array_length(index->entries) : 0;
}

json_object *object_index_entry(const struct object_index *index, size_t at)
{
	return json_object_array_get_idx(index->entries, at);
}

int object_index_append(struct object_index *index, json_object *entry)
{
	if (!index->entries)
		index->entries = json_object_new_array();
	return json_append(index->entries, json_object_get(entry)) ? 0 : -ENOMEM;
}

static bool is_sound(json_object *entry)
{
	const char *file = json_get_text(entry, "file");

	if (!json_get_text(entry, "path"))
		return false;
	return object_entry_fault(entry) ||
	       (json_get_text(entry, "toolchain") && file && strlen(file) == NAME_BYTES - 1 &&
		text_starts_with(file, NEVER_RUN_FOLDER "/") && !strchr(file, '.'));
}

int object_index_load(struct object_index *index, int dir_fd, const char *dir_name,
		      struct error *error)
{
	_cleanup_json_ json_object *file = NULL;
	int r = directory_read_json(dir_fd, dir_name, NEVER_RUN_FILE, OBJECT_INDEX_FORMAT, &file,
				    error);

	if (r < 0 || !file)
		return r;
	if (!json_get(file, "objects", json_type_array))
		r = -EBADMSG;
	for (size_t i = 0; r == 0 && i < json_get_length(file, "objects"); i++) {
		json_object *entry = json_get_item(file, "objects", i);

		r = is_sound(entry) ? object_index_append(index, entry) : -EBADMSG;
	}
	return r < 0 ? directory_explain(r, dir_name, NEVER_RUN_FILE, error) : 0;
}

/* An entry, with the text by which it is sorted. */
struct sorted_entry {
	const char *text;
	json_object *entry;
};

static int compare_entries(const void *left, const void *right)
{
	return strcmp(((const struct sorted_entry *)left)->text,
		      ((const struct sorted_entry *)right)->text);
}

/* Appends the entries to `objects`, and a key for the name of each one's file to `names`. */
static bool list_in_order(const struct object_index *index, json_object *objects,
			  struct key_set *names)
{
	size_t count = object_index_count(index);
	_cleanup_free_ struct sorted_entry *sorted = calloc(count + 1, sizeof(*sorted));
	bool ok = sorted && objects;

	for (size_t i = 0; ok && i < count; i++) {
		json_object *entry = object_index_entry(index, i);
		const char *file = json_get_text(entry, "file");

		sorted[i] = (struct sorted_entry){json_to_text(entry, false), entry};
		ok = sorted[i].text && (!file || key_set_add(names, key_of_text(file)) >= 0);
	}
	if (ok)
		qsort(sorted, count, sizeof(*sorted), compare_entries);
	for (size_t i = 0; ok && i < count; i++)
		if (!i || compare_entries(&sorted[i - 1], &sorted[i]) != 0)
			ok = json_append(objects, json_object_get(sorted[i].entry));
	return ok;
}

/* A file that stays behind only takes room, so a failure is no fault. */
static void remove_unnamed(int dir_fd, const struct key_set *names)
{
	_cleanup_close_ int fd =
		openat(dir_fd, NEVER_RUN_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	_cleanup_(closedir_p) DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	char name[sizeof(NEVER_RUN_FOLDER "/") + NAME_MAX];

	if (!listing)
		return;
	fd = -1;
	for (struct dirent *entry; (entry = readdir(listing));) {
		snprintf(name, sizeof(name), NEVER_RUN_FOLDER "/%s", entry->d_name);
		if (!key_set_has(names, key_of_text(name)))
			unlinkat(dirfd(listing), entry->d_name, 0);
	}
}

int object_index_write(struct object_index *index, int dir_fd, struct error *error)
{
	_cleanup_(key_set_deinit) struct key_set names = {0};
	_cleanup_json_ json_object *file = json_object_new_object();

	if (!json_set_u64(file, "format", OBJECT_INDEX_FORMAT) ||
	    !list_in_order(index, json_set_array(file, "objects"), &names))
		return error_no_memory(error);

	int r = json_replace_file(dir_fd, NEVER_RUN_FILE, file);

	if (r < 0)
		return error_system(error, r, "cannot write " NEVER_RUN_FILE);
	remove_unnamed(dir_fd, &names);
	return 0;
}

/* The name is a digest of the content, and so serves as its checksum too. */
static void make_name(const struct buffer *tables, char name[NAME_BYTES])
{
	XXH128_hash_t digest = XXH3_128bits(tables->data, tables->size);

	snprintf(name, NAME_BYTES, NEVER_RUN_FOLDER "/%016" PRIx64 "%016" PRIx64,
		 (uint64_t)digest.high64, (uint64_t)digest.low64);
}

/* NULL when out of memory. */
static json_object *start_entry(const char *path)
{
	_cleanup_json_ json_object *entry = json_object_new_object();
	_cleanup_free_ char *encoded = text_percent_encode(path);

	return encoded && json_set_text(entry, "path", encoded) ? TAKE_PTR(entry) : NULL;
}

int object_index_add(struct object_index *index, int dir_fd, const struct built_object *object,
		     struct error *error)
{
	const struct object_tables *tables = &object->tables;
	_cleanup_json_ json_object *entry = start_entry(tables->path);
	char name[NAME_BYTES];

	make_name(&tables->bytes, name);
	if (faccessat(dir_fd, name, F_OK, 0) < 0) {
		int r = file_make_directories(dir_fd, NEVER_RUN_FOLDER);

		if (r == 0)
			r = file_replace(dir_fd, name, tables->bytes.data, tables->bytes.size);
		if (r < 0)
			return error_system(error, r, "cannot write %s", name);
	}
	if (!json_set_text(entry, "toolchain", tables->toolchain->name) ||
	    !json_set_text(entry, "file", name) ||
	    (object->stale && !json_set(entry, "stale", json_object_get(object->stale))) ||
	    object_index_append(index, entry) < 0)
		return error_no_memory(error);
	return 0;
}

int object_index_add_fault(struct object_index *index, const char *path, const char *cause)
{
	_cleanup_json_ json_object *entry = start_entry(path);

	return json_set_text(entry, "fault", cause) ? object_index_append(index, entry) : -ENOMEM;
}

char *object_entry_path(json_object *entry)
{
	char *path = strdup(json_get_text(entry, "path"));

	if (path)
		text_percent_decode(path);
	return path;
}

const char *object_entry_fault(json_object *entry)
{
	return json_get_text(entry, "fault");
}

int object_entry_read(json_object *entry, int dir_fd, const char *dir_name,
		      struct built_object *out, struct error *error)
{
	const char *file = json_get_text(entry, "file"),
		   *toolchain = json_get_text(entry, "toolchain");
	char name[NAME_BYTES];

	*out = (struct built_object){
		.tables = {.toolchain = toolchain_named(toolchain),
			   .path = object_entry_path(entry)},
		.stale = json_object_get(json_get(entry, "stale", json_type_object)),
	};
	if (!out->tables.path)
		return error_no_memory(error);
	if (!out->tables.toolchain)
		return error_set(error, -ENOTSUP,
				 "%s has an object of the unknown toolchain '%s'; upgrade profkeep",
				 dir_name, toolchain);

	int r = file_read(dir_fd, file, MAX_FILE_BYTES, &out->tables.bytes);

	if (r < 0)
		return error_system(error, r, "%s is half-written or half-copied: %s", dir_name,
				    file);
	make_name(&out->tables.bytes, name);
	if (strcmp(name, file) != 0)
		return error_set(error, -EBADMSG, "%s/%s is cut short or damaged", dir_name, file);
	return 0;
}
