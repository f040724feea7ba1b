#include "toolchain/gcov/output.h"

#include <errno.h>
#include <fcntl.h>
#include <md5.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/mend.h"
#include "toolchain/gcov/notes.h"
#include "toolchain/gcov/notes_search.h"
#include "toolchain/gcov/tally.h"

struct module_writer {
	const struct gcov_tally *tally;
	struct gcov_module *module;
	const struct destination *destination;
	int dir_fd;
	json_object *files, *objects, *mended;
	struct buffer image;
	struct error *error;
};

static int list_file(struct module_writer *writer, json_object *object, const char *key,
		     const char *name)
{
	if (!json_append(writer->files, json_text(name)) || !json_set_text(object, key, name))
		return error_no_memory(writer->error);
	return 0;
}

static bool has_size(int dir_fd, const char *name, size_t size)
{
	struct stat status;

	return fstatat(dir_fd, name, &status, 0) == 0 && (size_t)status.st_size == size;
}

static bool has_content(int dir_fd, const char *name, const struct buffer *content)
{
	_cleanup_(buffer_deinit) struct buffer found = {0};

	return file_read(dir_fd, name, content->size, &found) == 0 && found.size == content->size &&
	       !memcmp(found.data, content->data, found.size);
}

/* run.json lists a file only once it is whole, so a new one needs no temporary name. */
static int write_file(const struct module_writer *writer, const char *name,
		      const struct buffer *content)
{
	int r = file_create(writer->dir_fd, name, content->data, content->size);

	if (r == -EEXIST && has_content(writer->dir_fd, name, content))
		return 0;
	if (r == -EEXIST)
		r = file_replace(writer->dir_fd, name, content->data, content->size);
	return r < 0 ? error_system(writer->error, r, "cannot write %s", name) : 0;
}

/* A static library's objects are in many programs, whose entries all name one copy of the notes. */
static int write_notes(struct module_writer *writer, struct gcov_object *object,
		       const struct gcov_notes *notes, json_object *entry)
{
	char digest[MD5_DIGEST_STRING_LENGTH], name[64];

	MD5Data((const uint8_t *)object->path, strlen(object->path), digest);
	/* With -frandom-seed all builds have the same stamp, and one directory can hold several. */
	snprintf(name, sizeof(name), GCOV_OUTPUT_FOLDER "/%.16s-%08x%08x.notes", digest,
		 object->stamp, notes->crc);

	/* The output is written every few seconds, and the notes are most of its bytes. */
	if (!object->notes_are_stored || !has_size(writer->dir_fd, name, notes->bytes.size)) {
		int r = write_file(writer, name, &notes->bytes);

		if (r < 0)
			return r;
		object->notes_are_stored = true;
	}
	return list_file(writer, entry, "notes", name);
}

/* Mends the image. With --raw that still looks for races. */
static int mend_object(struct module_writer *writer, size_t index)
{
	struct gcov_mending mending = {
		.module = writer->module,
		.object = index,
		.adjustments = &writer->tally->base.adjustments,
		.is_trial = !writer->tally->mend,
		.names = writer->mended,
		.added = writer->destination->mending,
	};
	int r = gcov_mend(&mending, &writer->image, writer->error);

	if (mending.raced_function)
		findings_add(writer->destination->findings, &cause_raced_counters,
			     writer->module->base.path,
			     "the counts of %s contradict each other, as when threads race on them",
			     mending.raced_function);
	return r;
}

static int write_object(struct module_writer *writer, size_t index)
{
	const struct gcov_notes *notes =
		gcov_notes_seek_kept(writer->module, index, writer->dir_fd);
	_cleanup_free_ char *name =
		text_format(GCOV_OUTPUT_FOLDER "/%s/%zu.counts", writer->module->base.name, index);
	json_object *entry = json_object_new_object();

	if (!json_append(writer->objects, entry) || !name ||
	    !json_set_text(entry, "path", writer->module->objects[index].path) ||
	    (notes && !json_set_text(entry, "directory", notes->directory)) ||
	    gcov_total_encode(&writer->tally->counted, writer->module, index, &writer->image) < 0 ||
	    (!notes && !writer->module->objects[index].notes_sought))
		return error_no_memory(writer->error);

	int r = mend_object(writer, index);

	if (r < 0)
		return r;
	r = write_file(writer, name, &writer->image);
	if (r < 0)
		return r;
	r = list_file(writer, entry, "data", name);
	if (r < 0 || !notes)
		return r;
	return write_notes(writer, &writer->module->objects[index], notes, entry);
}

static int write_directory(const struct gcov_tally *tally, const struct destination *destination,
			   struct error *error)
{
	struct gcov_module *module = GCOV_MODULE(tally->base.module);
	json_object *entry = destination->entry;
	json_object *files = json_get(entry, "files", json_type_array);
	struct module_writer writer = {
		.tally = tally,
		.module = module,
		.destination = destination,
		.dir_fd = destination->dir_fd,
		.files = files ? files : json_set_array(entry, "files"),
		.objects = json_set_array(entry, "objects"),
		.mended = json_set_array(entry, "mended"),
		.error = error,
	};
	_cleanup_free_ char *folder = text_format(GCOV_OUTPUT_FOLDER "/%s", module->base.name);

	if (!folder || !writer.files || !writer.objects || !writer.mended)
		return error_no_memory(error);
	if (!module->format.is_clangs && (!json_set_u64(entry, "gcc_major", module->format.major) ||
					  !json_set_u64(entry, "gcc_minor", module->format.minor)))
		return error_no_memory(error);

	int r = file_make_directories(destination->dir_fd, folder);

	if (r < 0)
		return error_system(error, r, "cannot create %s", folder);
	for (size_t i = 0; r == 0 && i < module->object_count; i++)
		r = write_object(&writer, i);
	buffer_deinit(&writer.image);
	return r;
}

int gcov_output_write(struct tally *base, const struct destination *destination,
		      struct error *error)
{
	const struct gcov_tally *tally = GCOV_TALLY(base);
	int r = write_directory(tally, destination, error);

	if (tally->any_exit && !tally->any_count &&
	    gcov_module_must_count(GCOV_MODULE(base->module)))
		findings_add(
			destination->findings, &cause_counted_nothing, base->module->path,
			"it ran to its end and counted nothing, though its main() is instrumented");
	return r;
}

/* The name that an entry gives to one of an object's files, if it is inside the directory. */
static const char *listed_name(json_object *entry, size_t object, const char *key)
{
	json_object *objects = json_get(entry, "objects", json_type_array);
	json_object *item = objects ? json_object_array_get_idx(objects, object) : NULL;
	const char *name = item ? json_get_text(item, key) : NULL;

	if (!name || !text_starts_with(name, GCOV_OUTPUT_FOLDER "/") || strstr(name, "/../"))
		return NULL;
	return name;
}

int gcov_output_load(struct tally *base, int dir_fd, json_object *entry, struct error *error)
{
	struct gcov_module *module = GCOV_MODULE(base->module);

	for (size_t i = 0; i < module->object_count; i++) {
		_cleanup_(buffer_deinit) struct buffer image = {0};
		const char *name = listed_name(entry, i, "data");

		if (!name)
			return error_set(error, -EBADMSG, "the earlier run lists no file for %s",
					 module->objects[i].path);

		int r = file_read(dir_fd, name, GCDA_MAX_BYTES, &image);

		if (r < 0)
			return error_system(error, r, "cannot read %s", name);
		/* The entry may be a twin's; see twins.h. */
		if (!module->format.is_clangs && image.size >= GCDA_STAMP_OFFSET + sizeof(uint32_t))
			gcda_set_stamp(&image, module->objects[i].stamp);
		r = gcov_total_add_image(&GCOV_TALLY(base)->counted, module, i, &image, name,
					 error);
		if (r < 0)
			return r;
		if (gcov_notes_seek_earlier(module, i, dir_fd, entry) < 0)
			return error_no_memory(error);
	}
	return 0;
}
