#include "source/region/message.h"

#include <errno.h>

#include "base/cursor.h"
#include "toolchain/registry.h"

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct protocol_span *)a)->address,
		       ((const struct protocol_span *)b)->address);
}

/* Sorts the spans, and checks that they are aligned, disjoint and within the limits. */
static bool has_sound_spans(struct protocol_message *fields)
{
	uint64_t end = 0;

	if (!fields->span_count || fields->span_count > PROTOCOL_MAX_SPANS)
		return false;
	qsort(fields->spans, fields->span_count, sizeof(fields->spans[0]), by_address);
	for (const struct protocol_span *span = fields->spans;
	     span < fields->spans + fields->span_count; span++) {
		if (span->address < end || span->address % 8 || span->offset % 8 ||
		    span->address > INT64_MAX || span->offset > INT64_MAX / 2 ||
		    span->size > MODULE_MAX_COUNTER_BYTES)
			return false;
		end = span->address + span->size;
	}
	return fields->baseline_count <= MODULE_MAX_COUNTER_BYTES / 8 &&
	       fields->baseline_offset <= INT64_MAX / 2 && fields->note_offset <= INT64_MAX / 2;
}

static bool take_strings(struct cursor *cursor, size_t size, struct strings *strings)
{
	*strings = (struct strings){(char *)cursor_bytes(cursor, size), size};
	return strings->data && (!size || !strings->data[size - 1]);
}

/*
 * A sequel is a module's later region, after a fork or a reset. The runtime of release 0.1 leaves
 * the `command_bytes` of its first message in a sequel, even when no command follows. A real
 * command always ends in NUL, and a packet is never cut. So a size that does not lead to a NUL is
 * such a leftover. If a leftover leads to a NUL by chance, the sequel loses its label but no count.
 */
static bool has_stale_command_size(const struct protocol_message *fields, const char *text,
				   size_t text_bytes)
{
	if (!(fields->flags & REGION_SEQUEL) || !fields->command_bytes ||
	    fields->command_bytes > PROTOCOL_MAX_COMMAND_BYTES)
		return false;
	return fields->command_bytes > text_bytes || text[fields->command_bytes - 1];
}

int message_parse(const void *bytes, size_t size, struct message *message, struct error *error)
{
	struct cursor cursor = cursor_make("a message from the runtime", bytes, size);
	struct protocol_message *fields = &message->fields;
	struct protocol_head head;

	if (!cursor_copy(&cursor, &head, sizeof(head)) || head.magic != PROTOCOL_MAGIC)
		return cursor_fail(&cursor, error, "it has the wrong magic number");
	if (head.version > PROTOCOL_VERSION)
		return error_set(
			error, -EPROTONOSUPPORT,
			"its runtime speaks version %u of the protocol, and this profkeep %u",
			head.version, PROTOCOL_VERSION);
	cursor_seek(&cursor, 0);
	if (!cursor_copy(&cursor, fields, sizeof(*fields)))
		return cursor_check(&cursor, error);
	if (has_stale_command_size(fields, (const char *)bytes + sizeof(*fields),
				   cursor_left(&cursor)))
		fields->command_bytes = 0;
	if (fields->command_bytes > PROTOCOL_MAX_COMMAND_BYTES ||
	    !take_strings(&cursor, fields->command_bytes, &message->command) ||
	    !take_strings(&cursor, cursor_left(&cursor), &message->variables))
		return cursor_fail(&cursor, error, "its text is cut short");
	if ((fields->kind != REGION_NAMED && toolchain_index_of_region(fields->kind) < 0) ||
	    (head.type != PROTOCOL_REGION && head.type != PROTOCOL_REFUSAL))
		return cursor_fail(&cursor, error, "it is of an unknown kind");
	if (head.type == PROTOCOL_REGION && !has_sound_spans(fields))
		return cursor_fail(&cursor, error, "its spans are out of bounds");
	return 0;
}
