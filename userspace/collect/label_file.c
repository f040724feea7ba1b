#include "collect/label_file.h"

#include <errno.h>

#define MAGIC 0x626c6b70 /* "pklb" */

void labels_put_header(struct buffer *out)
{
	buffer_uint(out, MAGIC, 4);
	buffer_uint(out, LABELS_VERSION, 4);
}

void labels_put_record(struct buffer *out, const char *name, const uint8_t *module_id,
		       const struct counts *counts)
{
	uint64_t previous = 0;

	buffer_bytes(out, name, strlen(name) + 1);
	buffer_bytes(out, module_id, MODULE_ID_BYTES);
	buffer_uint(out, 0, 4);

	size_t start = out->size;

	for (size_t i = 0; i < counts->count; previous = counts->items[i++].index) {
		buffer_uleb(out, counts->items[i].index - previous);
		buffer_uleb(out, counts->items[i].value);
	}

	uint32_t size = out->size - start;

	if (!out->failed)
		memcpy(out->data + start - sizeof(size), &size, sizeof(size));
}

int labels_take_header(struct cursor *file, struct error *error)
{
	if (cursor_u32(file) != MAGIC)
		return cursor_fail(file, error, "it is not a file of labels");

	uint32_t version = cursor_u32(file);

	if (version > LABELS_VERSION)
		return error_set(error, -ENOTSUP, "%s has version %u, from a newer profkeep",
				 file->name, version);
	return cursor_check(file, error);
}

int labels_take_record(struct cursor *file, struct label_record *record, struct error *error)
{
	record->name = cursor_string(file);
	record->module_id = cursor_bytes(file, MODULE_ID_BYTES);
	record->counts = cursor_slice(file, cursor_u32(file));
	record->index = 0;
	return cursor_check(file, error);
}
