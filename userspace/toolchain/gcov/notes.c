#include "toolchain/gcov/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/array.h"
#include "base/file.h"

#define MAGIC 0x67636e6fU /* "gcno" */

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

	return text && size && !text[size - 1] ? text : "";
}

static int compare_functions(const void *a, const void *b)
{
	const struct gcov_notes_function *left = a, *right = b;

	return COMPARE(left->identity.ident, right->identity.ident);
}

static int index_functions(struct gcov_notes *notes, struct cursor *cursor)
{
	struct gcov_notes_function *function = NULL;
	struct cursor body;

	for (uint32_t tag; (tag = gcov_notes_record(notes, cursor, &body));) {
		if (tag == GCOV_TAG_FUNCTION) {
			if (ARRAY_RESERVE(notes->functions, notes->function_capacity,
					  notes->function_count + 1) < 0)
				return -ENOMEM;
			function = &notes->functions[notes->function_count++];
			cursor_copy(&body, &function->identity, sizeof(function->identity));
			function->name = gcov_notes_string(notes, &body);
			function->begin = cursor->offset;
		}
		if (function)
			function->end = cursor->offset;
	}
	if (function)
		qsort(notes->functions, notes->function_count, sizeof(*function),
		      compare_functions);
	return cursor->failed ? -EBADMSG : 0;
}

int gcov_notes_create(struct buffer *bytes, struct gcov_notes **out)
{
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = calloc(1, sizeof(*notes));

	if (!notes) {
		buffer_deinit(bytes);
		return -ENOMEM;
	}
	notes->bytes = TAKE(*bytes, (struct buffer){0});

	struct cursor cursor = cursor_make(".gcno", notes->bytes.data, notes->bytes.size);

	if (cursor_u32(&cursor) != MAGIC ||
	    !gcov_format_init(&notes->format, cursor_u32(&cursor)) ||
	    !gcov_release_is_known(notes->format.version))
		return -EBADMSG;
	notes->stamp = cursor_u32(&cursor);
	if (notes->format.has_checksum)
		cursor_bytes(&cursor, 4);
	notes->directory = gcov_notes_string(notes, &cursor);
	cursor_bytes(&cursor, 4); /* whether gcov may mark lines that have blocks not run */

	int r = index_functions(notes, &cursor);

	if (r == 0)
		*out = TAKE_PTR(notes);
	return r;
}

void gcov_notes_destroy(struct gcov_notes *notes)
{
	buffer_deinit(&notes->bytes);
	free(notes->functions);
	free(notes);
}

int gcov_notes_read(int dir_fd, const char *path, uint32_t stamp, struct gcov_notes **out)
{
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	int r = file_read(dir_fd, path, GCOV_NOTES_MAX_BYTES, &bytes)
			?: gcov_notes_create(&bytes, &notes);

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

int gcov_notes_find(const char *data_path, uint32_t stamp, struct gcov_notes **out)
{
	char path[PATH_MAX], plain[2 * PATH_MAX];
	int best = -ENOENT;

	snprintf(path, sizeof(path), "%.*s.gcno", (int)(strlen(data_path) - strlen(".gcda")),
		 data_path);
	unmangle(basename(path), plain);
	/* Before an absolute object's path it only puts the directory, so try each tail. */
	for (const char *tail = strchr(path, '/'), *next = plain[0] == '/' ? plain : tail; next;
	     next = tail = tail ? strchr(tail + 1, '/') : NULL) {
		int r = gcov_notes_read(AT_FDCWD, next, stamp, out);

		if (r == 0 || r == -ENOMEM)
			return r;
		if (r == -ESTALE)
			best = r;
	}
	return best;
}

const struct gcov_notes_function *gcov_notes_function(const struct gcov_notes *notes,
						      const struct gcda_identity *identity)
{
	struct gcov_notes_function key = {.identity = *identity};
	const struct gcov_notes_function *found =
		notes->function_count ? bsearch(&key, notes->functions, notes->function_count,
						sizeof(key), compare_functions)
				      : NULL;

	return found && !memcmp(&found->identity, identity, sizeof(*identity)) ? found : NULL;
}
