#include "toolchain/gcov/notes_search.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/kept.h"
#include "base/text.h"
#include "toolchain/gcov/notes.h"
#include "toolchain/gcov/stored.h"

/* The binary's folder and its parent, since many builds put binaries in bin/ or .libs/. */
#define BINARY_FOLDER_LEVELS 2
/* Some test suites give each process a place of its own, and no such place has notes. */
#define MAX_PLACES_SEARCHED 8

/* The search for one object's notes. Each try_ function returns 1 if found, 0, or -ENOMEM. */
struct notes_search {
	const struct gcov_module *module;
	struct gcov_object *object;
	struct file_finder *finder;
};

/*
 * Whether the notes describe the object's functions. The stamp is not enough, because with
 * -frandom-seed every build of an object has the same stamp.
 */
static bool describe_object(const struct gcov_notes *notes, const struct notes_search *search)
{
	const struct gcov_object *object = search->object;

	if (notes->format.version != search->module->format.version ||
	    notes->format.is_clangs != search->module->format.is_clangs)
		return false;
	for (size_t i = 0; i < object->function_count; i++) {
		const struct gcov_function *function =
			&search->module->functions[object->first_function + i];

		if (function->present && !gcov_notes_function(notes, &function->identity))
			return false;
	}
	return true;
}

/* As gcov_notes_read(), and -ESTALE too when the notes are of other functions. */
static int read_notes(const struct notes_search *search, int dir_fd, const char *path,
		      struct gcov_notes **out)
{
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;
	int r = gcov_notes_read(dir_fd, path, search->object->stamp, &notes);

	if (r < 0)
		return r;
	if (!describe_object(notes, search))
		return -ESTALE;
	*out = TAKE_PTR(notes);
	return 0;
}

static int try_file(void *context, const char *path)
{
	struct notes_search *search = context;
	int r = read_notes(search, AT_FDCWD, path, &search->object->notes);

	return r == -ENOMEM ? r : r == 0;
}

/* `tail` is the end of the recorded path, from one of its slashes on. */
static int try_beside_binary(void *context, const char *tail)
{
	struct notes_search *search = context;
	const char *binary = search->module->base.path;
	const char *folder_end = binary + strlen(binary);
	char path[PATH_MAX];
	int r = 0;

	for (int level = 0; r == 0 && level < BINARY_FOLDER_LEVELS; level++) {
		folder_end = memrchr(binary, '/', folder_end - binary);
		if (!folder_end)
			break;
		if (snprintf(path, sizeof(path), "%.*s%s", (int)(folder_end - binary), binary,
			     tail) < PATH_MAX)
			r = try_file(search, path);
	}
	return r;
}

static int try_finder(void *context, const char *recorded_path)
{
	struct notes_search *search = context;

	return search->finder->find(search->finder, recorded_path, try_file, search);
}

/* Only -fprofile-generate has this kind of counter. Such builds seldom have notes at all. */
static bool is_for_pgo(const struct gcov_object *object)
{
	return object->kinds & 1U << GCOV_FIRST_RUN;
}

static int try_usual_places(struct notes_search *search)
{
	int r = gcov_notes_try_paths(search->object->path, try_file, search);

	if (r != 0 || !search->module->base.path || is_for_pgo(search->object))
		return r;
	return gcov_notes_try_paths(search->object->path, try_beside_binary, search);
}

const struct gcov_notes *gcov_module_notes(struct gcov_module *module, size_t index)
{
	struct notes_search search = {.module = module, .object = &module->objects[index]};

	if (!search.object->notes && !search.object->notes_sought)
		search.object->notes_sought = try_usual_places(&search) != -ENOMEM;
	return search.object->notes;
}

void gcov_notes_seek_beside(struct gcov_module *module, size_t index, const char *data_path)
{
	struct notes_search search = {.module = module, .object = &module->objects[index]};

	if (!gcov_module_notes(module, index))
		gcov_notes_try_paths(data_path, try_file, &search);
}

const struct gcov_notes *gcov_notes_seek_kept(struct gcov_module *module, size_t index, int dir_fd)
{
	struct notes_search search = {.module = module, .object = &module->objects[index]};

	if (gcov_module_notes(module, index) || is_for_pgo(search.object))
		return search.object->notes;

	_cleanup_free_ char *name = kept_name_by_stamp(search.object->path, search.object->stamp);

	if (name)
		read_notes(&search, dir_fd, name, &search.object->notes);
	return search.object->notes;
}

void gcov_notes_seek_at_place(struct gcov_module *module, const struct gcov_place *place)
{
	/* With no settings, the files go where the compiler said. */
	if (!place->settings.size || module->places_searched == MAX_PLACES_SEARCHED)
		return;
	module->places_searched++;
	for (size_t i = 0; i < module->object_count; i++) {
		const struct gcov_object *object = &module->objects[i];
		_cleanup_free_ char *path = NULL;
		struct error ignored;

		if (!is_for_pgo(object) && !gcov_module_notes(module, i) &&
		    gcov_place_resolve(place, object->path, &path, &ignored) == 0 &&
		    text_ends_with(path, ".gcda"))
			gcov_notes_seek_beside(module, i, path);
	}
}

/* Takes the copy that a run has made. It is an error if that copy is not as the run left it. */
static int read_stored(struct notes_search *search, const struct stored_module *stored,
		       json_object *listing, struct error *error)
{
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;
	const char *name = gcov_stored_name(listing, "notes");
	json_object *crc = json_get(listing, GCOV_NOTES_CRC_KEY, json_type_int);

	if (!name)
		return error_set(error, -EBADMSG, "%s lists notes of %s that are not inside it",
				 stored->dir_path, search->object->path);

	int r = read_notes(search, stored->dir_fd, name, &notes);

	if (r == 0 && crc && json_object_get_uint64(crc) != notes->crc)
		r = -EBADMSG;
	if (r == -EBADMSG || r == -ESTALE)
		return error_set(error, -EBADMSG, "%s/%s is cut short or damaged", stored->dir_path,
				 name);
	if (r < 0)
		return error_system(error, r, "cannot read %s/%s", stored->dir_path, name);
	search->object->notes = TAKE_PTR(notes);
	return 0;
}

int gcov_notes_seek_earlier(struct gcov_module *module, size_t index, int dir_fd,
			    json_object *entry)
{
	struct notes_search search = {.module = module, .object = &module->objects[index]};
	struct stored_module stored = {dir_fd, "", entry};
	struct error ignored; /* the usual places are still searched */

	if (search.object->notes || search.object->notes_sought)
		return 0;
	return read_stored(&search, &stored, json_get_item(entry, "objects", index), &ignored) ==
			       -ENOMEM
		       ? -ENOMEM
		       : 0;
}

static int seek_object(struct notes_search *search, const struct stored_module *stored,
		       size_t stored_count, struct error *error)
{
	struct gcov_object *object = search->object;
	int r = 0;

	for (size_t i = 0; r == 0 && i < stored_count; i++) {
		json_object *listing =
			json_get_item(stored[i].entry, "objects", object - search->module->objects);

		if (!object->notes && json_get_text(listing, "notes"))
			r = read_stored(search, &stored[i], listing, error);
	}
	if (r < 0 || object->notes)
		return r;
	r = try_usual_places(search);
	if (r == 0 && search->finder)
		r = gcov_notes_try_paths(object->path, try_finder, search);
	object->notes_sought = true;
	return r < 0 ? error_system(error, r, "cannot look for the notes of %s", object->path) : 0;
}

int gcov_notes_seek_all(struct module *base, const struct stored_module *stored,
			size_t stored_count, struct file_finder *finder, struct error *error)
{
	struct gcov_module *module = GCOV_MODULE(base);

	for (size_t i = 0; i < module->object_count; i++) {
		struct notes_search search = {module, &module->objects[i], finder};
		int r = seek_object(&search, stored, stored_count, error);

		if (r < 0)
			return r;
	}
	return 0;
}
