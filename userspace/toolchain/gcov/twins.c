#include "toolchain/gcov/twins.h"

#include <errno.h>
#include <xxhash.h>
#include <zlib.h>

#include "base/file.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/module.h"
#include "toolchain/gcov/notes.h"
#include "toolchain/gcov/stored.h"

static void put_digest(struct buffer *facts, const void *data, size_t size)
{
	XXH128_hash_t digest = XXH3_128bits(data, size);

	buffer_bytes(facts, &digest, sizeof(digest));
}

/* The notes have all that a report makes of the counters. Their checksum must hold. */
static int put_notes(struct buffer *facts, int dir_fd, json_object *listing)
{
	_cleanup_(buffer_deinit) struct buffer notes = {0};
	const char *name = gcov_stored_name(listing, "notes");
	int r = name ? file_read(dir_fd, name, GCOV_NOTES_MAX_BYTES, &notes) : -ENOENT;

	if (r < 0)
		return r;
	if (notes.size < GCDA_STAMP_OFFSET + sizeof(uint32_t) ||
	    crc32_z(0, notes.data, notes.size) != json_get_u64(listing, GCOV_NOTES_CRC_KEY))
		return -EBADMSG;
	gcda_set_stamp(&notes, 0);
	put_digest(facts, notes.data, notes.size);
	return 0;
}

/* Labels and adjustments refer to counters and functions by number, so those must agree too. */
static void put_layout(struct buffer *facts, const struct gcov_module *module)
{
	for (size_t i = 0; i < module->function_count; i++) {
		const struct gcov_function *function = &module->functions[i];

		buffer_bytes(facts, &function->identity, sizeof(function->identity));
		buffer_uint(facts, function->object, 4);
	}
	for (size_t i = 0; i < module->array_count; i++) {
		const struct gcov_array *array = &module->arrays[i];
		uint32_t words[] = {array->function, array->kind, array->size};

		buffer_bytes(facts, words, sizeof(words));
	}
}

static int put_module(struct buffer *facts, const struct stored_module *stored)
{
	struct module *base;
	struct error ignored;
	int r = gcov_stored_load(stored, true, &base, &ignored);

	if (r < 0)
		return r;

	_cleanup_(gcov_module_destroy_p) struct gcov_module *module = GCOV_MODULE(base);

	put_layout(facts, module);
	for (size_t i = 0; r == 0 && i < module->object_count; i++) {
		const struct gcov_object *object = &module->objects[i];

		put_digest(facts, object->path, strlen(object->path));
		buffer_uint(facts, object->checksum, 4);
		buffer_uint(facts, object->kinds, 4);
		r = put_notes(facts, stored->dir_fd, json_get_item(stored->entry, "objects", i));
	}
	return r;
}

int gcov_twin_digest(const struct stored_module *stored, uint8_t *digest)
{
	_cleanup_(buffer_deinit) struct buffer facts = {0};
	const char *path = json_get_text(stored->entry, "path");

	/* clang's stamp is a checksum of the code, so its builds have one id already. */
	if (!json_get_u64(stored->entry, "gcc_major"))
		return 0;
	/* A source with a relative name is found from the module's path. */
	put_digest(&facts, path, strlen(path));

	int r = put_module(&facts, stored);

	if (r == -ENOMEM || facts.failed)
		return -ENOMEM;
	if (r < 0)
		return 0;

	XXH128_hash_t whole = XXH3_128bits(facts.data, facts.size);

	_Static_assert(sizeof(whole) == MODULE_ID_BYTES, "a digest is as long as an id");
	memcpy(digest, &whole, sizeof(whole));
	return 1;
}
