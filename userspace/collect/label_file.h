/*
 * labels.bin: which counters each label raised, and its adjustments. docs/output.md has the format.
 *
 * A label can have many records for one module; they add up.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "toolchain/toolchain.h"

#define LABELS_FILE "labels.bin"
#define LABELS_VERSION 2
#define LABEL_MAX_BYTES 4096

struct label_record {
	const char *name;
	const uint8_t *module_id;
	struct cursor counts; /* for labels_next_count() */
	/* The index of the counter that was read last. The file stores differences. */
	uint64_t index;
};

void labels_put_header(struct buffer *out);
void labels_put_record(struct buffer *out, const char *name, const uint8_t *module_id,
		       const struct counts *counts);

/* Checks the file's header. Returns 0, -EBADMSG, or -ENOTSUP for a newer version. */
int labels_take_header(struct cursor *file, struct error *error);
/* Reads the next record, without decoding its counts. Call this while cursor_left(file). */
int labels_take_record(struct cursor *file, struct label_record *record, struct error *error);

/* The next counter, by rising index. False at the end; `counts.failed` then tells of damage. */
static inline bool labels_next_count(struct label_record *record, struct count *count)
{
	if (!cursor_left(&record->counts))
		return false;
	record->index += cursor_uleb(&record->counts);
	*count = (struct count){record->index, cursor_uleb(&record->counts)};
	return !record->counts.failed;
}
