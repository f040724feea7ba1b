#include "toolchain/tally_files.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "toolchain/reporting.h"

#define MAGIC 0x64616b70 /* "pkad" */
#define VERSION 1
#define MAX_FILE_BYTES (1ULL << 30)

int tally_copy(const struct tally *tally, struct tally **out, struct error *error)
{
	_cleanup_(tally_destroy_p) struct tally *copy = NULL;
	int r = tally->module->toolchain->tally_clone(tally, &copy, error);

	if (r < 0)
		return r;
	if (counts_add(&copy->adjustments, &tally->adjustments) < 0)
		return error_no_memory(error);
	*out = TAKE_PTR(copy);
	return 0;
}

void tally_destroy(struct tally *tally)
{
	counts_deinit(&tally->adjustments);
	tally->module->toolchain->tally_destroy(tally);
}

/* Adds the adjustments of a list to the tally, and puts its other items into `counters`. */
static int take_adjustments(struct tally *tally, const struct counts *counts,
			    struct counts *counters)
{
	_cleanup_(counts_deinit) struct counts adjustments = {0};

	for (size_t i = 0; i < counts->count; i++) {
		struct count item = counts->items[i];

		if (counts_append(is_adjustment(item.index) ? &adjustments : counters, item.index,
				  item.value) < 0)
			return -ENOMEM;
	}
	counts_sort(&adjustments);
	return counts_add(&tally->adjustments, &adjustments);
}

int tally_add_label(struct tally *tally, const struct counts *counts, struct error *error)
{
	_cleanup_(counts_deinit) struct counts counters = {0};

	if (take_adjustments(tally, counts, &counters) < 0)
		return error_no_memory(error);
	return tally->module->toolchain->reporting->tally_add_counts(tally, &counters, error);
}

static void encode(const struct module *module, const struct counts *counts, struct buffer *out)
{
	uint64_t previous = 0;

	buffer_uint(out, MAGIC, 4);
	buffer_uint(out, VERSION, 4);
	buffer_bytes(out, module->id, MODULE_ID_BYTES);
	buffer_uint(out, counts->count, 8);
	for (size_t i = 0; i < counts->count; previous = counts->items[i++].index) {
		buffer_uleb(out, counts->items[i].index - previous);
		buffer_uleb(out, counts->items[i].value);
	}
}

/* The entry's id counts, and not the tally's, because a tally also takes its module's twins. */
static bool is_of_entry(const uint8_t *id, json_object *entry)
{
	const char *wanted = json_get_text(entry, "id");
	char hex[2 * MODULE_ID_BYTES + 1];

	text_to_hex(id, MODULE_ID_BYTES, hex);
	return wanted && !strcmp(hex, wanted);
}

static int decode(json_object *entry, struct cursor *file, struct counts *out, struct error *error)
{
	if (cursor_u32(file) != MAGIC)
		return cursor_fail(file, error, "it is not a file of adjustments");

	uint32_t version = cursor_u32(file);
	const void *id = cursor_bytes(file, MODULE_ID_BYTES);
	uint64_t index = 0;

	if (version > VERSION)
		return error_set(error, -ENOTSUP, "%s has version %u, from a newer profkeep",
				 file->name, version);
	if (id && !is_of_entry(id, entry))
		return cursor_fail(file, error, "it belongs to another module");
	for (uint64_t left = cursor_u64(file); left && !file->failed; left--) {
		index += cursor_uleb(file);
		if (counts_append(out, index, cursor_uleb(file)) < 0)
			return error_no_memory(error);
	}
	if (cursor_left(file))
		return cursor_fail(file, error, "data after the last adjustment");
	return cursor_check(file, error);
}

int tally_store(struct tally *tally, const struct destination *destination, struct error *error)
{
	_cleanup_(counts_deinit) struct counts stored = {0};
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	_cleanup_free_ char *name = text_format("%s" TALLY_FILE_SUFFIX, tally->module->name);
	struct destination with_mending = *destination;

	if (!name)
		return error_no_memory(error);
	with_mending.mending = &stored;

	int r = tally->module->toolchain->tally_write(tally, &with_mending, error);

	if (r < 0)
		return r;
	counts_sort(&stored);
	if (counts_add(&stored, &tally->adjustments) < 0)
		return error_no_memory(error);
	/* The last run.json may list an earlier file, so such a file is emptied and not removed. */
	if (!stored.count && faccessat(destination->dir_fd, name, F_OK, 0) < 0)
		return 0;
	encode(tally->module, &stored, &bytes);
	if (bytes.failed)
		return error_no_memory(error);
	r = file_replace(destination->dir_fd, name, bytes.data, bytes.size);
	if (r < 0)
		return error_system(error, r, "cannot write %s", name);
	if (!json_set_text(destination->entry, TALLY_ENTRY_KEY, name) ||
	    !json_append(json_get(destination->entry, "files", json_type_array), json_text(name)))
		return error_no_memory(error);
	return 0;
}

int tally_load(struct tally *tally, int dir_fd, json_object *entry, struct error *error)
{
	_cleanup_(counts_deinit) struct counts stored = {0}, mending = {0};
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	const struct toolchain *toolchain = tally->module->toolchain;
	const char *name = json_get_text(entry, TALLY_ENTRY_KEY);
	int r = toolchain->tally_load(tally, dir_fd, entry, error);

	if (r < 0 || !name)
		return r;
	if (strchr(name, '/'))
		return error_set(error, -EBADMSG, "run.json names a file outside its directory");
	r = file_read(dir_fd, name, MAX_FILE_BYTES, &bytes);
	if (r < 0)
		return error_system(error, r, "cannot read %s", name);

	struct cursor file = cursor_make(name, bytes.data, bytes.size);

	r = decode(entry, &file, &stored, error);
	if (r < 0)
		return r;
	if (take_adjustments(tally, &stored, &mending) < 0)
		return error_no_memory(error);
	for (size_t i = 0; i < mending.count; i++)
		mending.items[i].value = -mending.items[i].value;
	return mending.count ? toolchain->reporting->tally_add_counts(tally, &mending, error) : 0;
}
