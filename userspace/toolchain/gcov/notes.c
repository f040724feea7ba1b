#include "toolchain/gcov/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <zlib.h>

#include "base/array.h"
#include "base/file.h"

#define MAGIC 0x67636e6fU /* "gcno" */

static struct gcov_notes *shared_notes; /* by key */

struct cursor gcov_notes_records(const struct gcov_notes *notes,
				 const struct gcov_notes_function *function)
{
	return cursor_make(function->name, notes->bytes.data + function->begin,
			   function->end - function->begin);
}

uint32_t gcov_notes_record(const struct gcov_notes *notes, struct cursor *records,
			   struct cursor *body)
{
	uint32_t tag = cursor_left(records) ? cursor_u32(records) : 0;

	if (tag)
		*body = cursor_slice(records,
				     (uint64_t)cursor_u32(records) * notes->format.length_unit);
	return records->failed ? 0 : tag;
}

const char *gcov_notes_string(const struct gcov_notes *notes, struct cursor *body)
{
	uint64_t size = (uint64_t)cursor_u32(body) * notes->format.length_unit;
	const char *text = cursor_bytes(body, size);

	if (!text || !size)
		return "";
	if (text[size - 1]) {
		body->failed = true;
		return "";
	}
	return text;
}

static int compare_identities(const void *a, const void *b)
{
	const struct gcov_notes_function *left = a, *right = b;

	/* The ident alone is a hash of 31 bits, which two functions of a large object can share. */
	return memcmp(&left->identity, &right->identity, sizeof(left->identity));
}

static int compare_starts(const void *a, const void *b)
{
	const struct gcov_notes_function *left = a, *right = b;

	if (left->is_artificial != right->is_artificial)
		return COMPARE(left->is_artificial, right->is_artificial);
	if (left->first_line != right->first_line)
		return COMPARE(left->first_line, right->first_line);
	return strcmp(left->source, right->source);
}

static void mark_groups(struct gcov_notes_function *functions, size_t count)
{
	qsort(functions, count, sizeof(*functions), compare_starts);
	for (size_t i = 1; i < count; i++)
		if (compare_starts(&functions[i - 1], &functions[i]) == 0)
			functions[i - 1].is_in_group = functions[i].is_in_group = true;
}

/* Reads a function's first record. Its other records start at the offset `begin`. */
static int add_function(struct gcov_notes *notes, struct cursor *body, size_t begin)
{
	struct gcov_notes_function function = {.begin = begin};

	cursor_copy(body, &function.identity, sizeof(function.identity));
	function.name = gcov_notes_string(notes, body);
	if (notes->format.version != GCOV_OLD_CLANG_VERSION)
		function.is_artificial = cursor_u32(body) && !notes->format.is_clangs;
	function.source = gcov_notes_string(notes, body);
	function.first_line = cursor_u32(body);
	if (!notes->format.is_clangs) {
		cursor_bytes(body, 4); /* its first column */
		function.last_line = cursor_u32(body);
	}
	if (body->failed)
		return -EBADMSG;
	if (ARRAY_RESERVE(notes->functions, notes->function_capacity, notes->function_count + 1) <
	    0)
		return -ENOMEM;
	notes->functions[notes->function_count++] = function;
	return 0;
}

static int index_functions(struct gcov_notes *notes, struct cursor *cursor)
{
	struct cursor body;

	for (uint32_t tag; (tag = gcov_notes_record(notes, cursor, &body));) {
		if (tag == GCOV_TAG_FUNCTION) {
			int r = add_function(notes, &body, cursor->offset);

			if (r < 0)
				return r;
		}
		if (notes->function_count)
			notes->functions[notes->function_count - 1].end = cursor->offset;
	}
	if (cursor->failed)
		return -EBADMSG;
	if (notes->function_count) {
		if (!notes->format.is_clangs)
			mark_groups(notes->functions, notes->function_count);
		qsort(notes->functions, notes->function_count, sizeof(*notes->functions),
		      compare_identities);
	}
	return 0;
}

/* False for a format that is not known. */
static bool read_header(struct gcov_notes *notes, struct cursor *cursor)
{
	struct gcov_format *format = &notes->format;
	bool marks_blocks = false; /* gcov may mark lines that have blocks not run */

	if (cursor_u32(cursor) != MAGIC || !gcov_format_init(format, cursor_u32(cursor)))
		return false;
	notes->stamp = cursor_u32(cursor);
	if (format->has_checksum)
		cursor_bytes(cursor, 4);
	if (format->version != GCOV_OLD_CLANG_VERSION) {
		notes->directory = gcov_notes_string(notes, cursor);
		marks_blocks = cursor_u32(cursor);
	}
	/* GCC 11.1 has the same version as clang, but always sets that flag. */
	format->is_clangs = gcov_release_is_clangs(format->version) && !marks_blocks;
	if (format->is_clangs)
		notes->directory = "";
	return format->is_clangs || gcov_release_is_known(format->version);
}

int gcov_notes_create(struct buffer *bytes, struct gcov_notes **out)
{
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = calloc(1, sizeof(*notes));

	if (!notes) {
		buffer_deinit(bytes);
		return -ENOMEM;
	}
	notes->bytes = TAKE(*bytes, (struct buffer){0});
	notes->users = 1;

	struct cursor cursor = cursor_make(".gcno", notes->bytes.data, notes->bytes.size);

	if (!read_header(notes, &cursor))
		return -EBADMSG;
	notes->key = (uint64_t)notes->stamp << 32 ^ notes->bytes.size;

	struct gcov_notes *earlier;

	HASH_FIND(hh, shared_notes, &notes->key, sizeof(notes->key), earlier);
	if (earlier && earlier->bytes.size == notes->bytes.size &&
	    !memcmp(earlier->bytes.data, notes->bytes.data, notes->bytes.size)) {
		earlier->users++;
		*out = earlier;
		return 0;
	}

	int r = index_functions(notes, &cursor);

	if (r < 0)
		return r;
	notes->crc = crc32_z(0, notes->bytes.data, notes->bytes.size);
	/* Notes that stay out of the table, as for lack of memory, are merely not shared. */
	if (!earlier)
		HASH_ADD(hh, shared_notes, key, sizeof(notes->key), notes);
	*out = TAKE_PTR(notes);
	return 0;
}

void gcov_notes_destroy(struct gcov_notes *notes)
{
	if (--notes->users)
		return;
	if (!HASH_ADD_FAILED(notes))
		HASH_DEL(shared_notes, notes); /* NOLINT: the table holds these notes */
	buffer_deinit(&notes->bytes);
	free(notes->functions);
	free(notes);
}

int gcov_notes_read(int dir_fd, const char *path, uint32_t stamp, struct gcov_notes **out)
{
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	int r = file_read(dir_fd, path, GCOV_NOTES_MAX_BYTES, &bytes);

	if (r < 0)
		return r;
	r = gcov_notes_create(&bytes, &notes);
	if (r < 0 || !notes)
		return r;
	if (notes->stamp != stamp)
		return -ESTALE;
	*out = TAKE_PTR(notes);
	return 0;
}

/* -fprofile-dir makes one name of a relative object's whole path, with # for / and ^ for .. */
static void unmangle(const char *name, char *path)
{
	for (; *name; name++) {
		if (*name == '^')
			path = stpcpy(path, "..");
		else
			*path++ = *name == '#' ? '/' : *name;
	}
	*path = '\0';
}

int gcov_notes_try_paths(const char *data_path, int (*try)(void *context, const char *path),
			 void *context)
{
	char path[PATH_MAX], unmangled[2 * PATH_MAX];
	int r = 0;

	snprintf(path, sizeof(path), "%.*s.gcno", (int)(strlen(data_path) - strlen(".gcda")),
		 data_path);
	unmangle(basename(path), unmangled);
	if (unmangled[0] == '/')
		r = try(context, unmangled);
	/* -fprofile-dir puts its directory before an absolute object's path, so try each tail. */
	for (const char *tail = strchr(path, '/'); r == 0 && tail; tail = strchr(tail + 1, '/'))
		r = try(context, tail);
	return r;
}

struct stamp_search {
	uint32_t stamp;
	struct gcov_notes **out;
	bool saw_stale;
};

static int try_stamp(void *context, const char *path)
{
	struct stamp_search *search = context;
	int r = gcov_notes_read(AT_FDCWD, path, search->stamp, search->out);

	search->saw_stale |= r == -ESTALE;
	return r == -ENOMEM ? r : r == 0;
}

int gcov_notes_find(const char *data_path, uint32_t stamp, struct gcov_notes **out)
{
	struct stamp_search search = {.stamp = stamp, .out = out};
	int r = gcov_notes_try_paths(data_path, try_stamp, &search);

	if (r != 0)
		return MIN(r, 0);
	return search.saw_stale ? -ESTALE : -ENOENT;
}

const struct gcov_notes_function *gcov_notes_function(const struct gcov_notes *notes,
						      const struct gcda_identity *identity)
{
	struct gcov_notes_function key = {.identity = *identity};

	if (!notes->function_count)
		return NULL;
	return bsearch(&key, notes->functions, notes->function_count, sizeof(key),
		       compare_identities);
}
