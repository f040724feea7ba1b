#include "cover/deleted.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/kept.h"
#include "base/path.h"
#include "base/text.h"
#include "objects/store.h"

struct copies {
	struct object_copy *items;
	size_t count, capacity;
};

static void copies_deinit(struct copies *copies)
{
	for (size_t i = 0; i < copies->count; i++) {
		free(copies->items[i].path);
		free(copies->items[i].original);
	}
	free(copies->items);
}

/* Returns 1 if a wrapper kept the tables in this form, 0 if not, or -ENOMEM. */
static int add_copy(struct copies *copies, const char *directory, enum kept_form form,
		    const char *file, const char *source)
{
	bool is_notes = form == KEPT_NOTES;
	_cleanup_free_ char *name = kept_name(form, file, source);
	_cleanup_free_ char *kept = name ? text_format("%s/%s", directory, name) : NULL;
	/* Notes are read only under their suffix. */
	_cleanup_free_ char *path =
		kept ? text_format("%s%s", kept, is_notes ? ".gcno" : "") : NULL;
	_cleanup_free_ char *original = is_notes ? path_with_suffix(file, ".gcno") : strdup(file);

	if (!path || !original ||
	    ARRAY_RESERVE(copies->items, copies->capacity, copies->count + 1) < 0)
		return -ENOMEM;
	if (rename(kept, path) < 0)
		return 0;
	copies->items[copies->count++] = (struct object_copy){TAKE_PTR(path), TAKE_PTR(original)};
	return 1;
}

static int add_record(struct copies *copies, struct survey *survey, const char *directory,
		      const struct build_record *record)
{
	BUFFER_FOR_EACH_STRING(path, &record->sources) {
		struct source *source = survey_find_source(survey, path);

		if (!source || !source->modified_ns || source->is_counted)
			continue;

		int r = add_copy(copies, directory, KEPT_NOTES, record->file, path);

		if (r == 0)
			r = add_copy(copies, directory, KEPT_CODE, record->file, path);
		if (r < 0)
			return r;
		source->is_counted = r > 0;
	}
	return 0;
}

/* A Rust library comes last, since its unit tests have all of its code and more. */
static int find_copies(struct copies *copies, struct survey *survey, const char *directory,
		       bool of_rust_libraries)
{
	int r = 0;

	for (struct build_record *record = survey->log.records; r == 0 && record;
	     record = record->hh.next)
		if (survey_is_new(survey, record) && build_kind_has_counters(record->kind) &&
		    (record->kind == BUILD_RUST_LIBRARY) == of_rust_libraries &&
		    !survey_modified_ns(record->file))
			r = add_record(copies, survey, directory, record);
	return r;
}

int deleted_store(struct survey *survey, const char *directory, struct error *error)
{
	_cleanup_(copies_deinit) struct copies copies = {0};

	if (find_copies(&copies, survey, directory, false) < 0 ||
	    find_copies(&copies, survey, directory, true) < 0)
		return error_no_memory(error);
	if (!copies.count)
		return 0;

	int r = object_store_add_copies(directory, copies.items, copies.count, error);

	return r < 0 ? r : (int)copies.count;
}
