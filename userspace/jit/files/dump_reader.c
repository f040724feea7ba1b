#include "jit/files/dump_reader.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"

int dump_read_header(struct cursor *dump, struct jitdump_header *header, struct error *error)
{
	if (!cursor_copy(dump, header, sizeof(*header)))
		return error_set(error, -EBADMSG, "the header is %s",
				 dump->end ? "cut short" : "missing");
	if (header->magic != JITDUMP_MAGIC)
		return error_set(error, -EBADMSG, "the magic number is 0x%x, not 0x%x",
				 header->magic, JITDUMP_MAGIC);
	if (header->version > JITDUMP_VERSION)
		return error_set(error, -EBADMSG, "the version is %u, not %u", header->version,
				 JITDUMP_VERSION);
	if (header->flags & ~(uint64_t)JITDUMP_FLAG_ARCH_TIMESTAMP)
		return error_set(error, -EBADMSG, "the header has unknown flags (0x%" PRIx64 ")",
				 header->flags);
	/* perf does not step over a longer header, and reads the rest of it as a record. */
	if (header->size != sizeof(*header))
		return error_set(error, -EBADMSG, "the header gives its size as %u, not %zu",
				 header->size, sizeof(*header));
	return 0;
}

bool dump_read_record(struct cursor *dump, struct dump_record *record)
{
	struct cursor next = *dump;

	record->offset = dump->offset;
	if (!cursor_copy(&next, &record->prefix, sizeof(record->prefix)) ||
	    record->prefix.size <= sizeof(record->prefix))
		return false;
	record->body = cursor_slice(&next, record->prefix.size - sizeof(record->prefix));
	if (!next.failed)
		*dump = next;
	return !next.failed;
}

bool dump_read_load(struct cursor body, struct dump_load *load)
{
	cursor_copy(&body, &load->fields, sizeof(load->fields));
	load->name = cursor_string(&body);
	cursor_bytes(&body, cursor_left(&body) - load->fields.code_size);
	load->code = cursor_bytes(&body, load->fields.code_size);
	return !body.failed && load->name[0];
}

const char *dump_read_line(struct cursor *body, struct jitdump_line *line)
{
	cursor_copy(body, line, sizeof(*line));

	const char *file = cursor_string(body);

	return body->failed ? NULL : file;
}

/*
 * A jitdump does not say whether its lines are shifted. They are taken to be if no line lies in the
 * first JITDUMP_LINE_SHIFT bytes of its function, and either some line lies just past the end of
 * its function or three tables start exactly at the shift.
 */
bool dump_lines_are_shifted(struct cursor dump)
{
	struct dump_record record;
	uint64_t highest = 0;
	size_t shifted_starts = 0;
	bool overshoots = false;

	while (dump_read_record(&dump, &record)) {
		struct jitdump_lines lines;
		struct jitdump_line line;
		struct jitdump_load load;

		if (record.prefix.type == JITDUMP_LOAD) {
			cursor_copy(&record.body, &load, sizeof(load));
			overshoots |= highest > load.code_size &&
				      highest - load.code_size <= JITDUMP_LINE_SHIFT;
			highest = 0;
		}
		if (record.prefix.type != JITDUMP_LINES)
			continue;
		cursor_copy(&record.body, &lines, sizeof(lines));
		for (highest = 0; lines.count-- && dump_read_line(&record.body, &line);) {
			uint64_t offset = line.address - lines.address;

			/* The rest of a garbled table says nothing either way. */
			if (offset > UINT32_MAX)
				break;
			if (offset < JITDUMP_LINE_SHIFT)
				return false;
			if (!highest && offset == JITDUMP_LINE_SHIFT)
				shifted_starts++;
			highest = MAX(highest, offset);
		}
	}
	return overshoots || shifted_starts >= 3;
}

uint32_t dump_path_pid(const char *path)
{
	const char *name = path_base_name(path);
	char *end;

	if (!text_starts_with(name, "jit-") || !isdigit((unsigned char)name[4]))
		return 0;

	unsigned long pid = strtoul(name + 4, &end, 10);

	return pid <= INT32_MAX && !strcmp(end, ".dump") ? pid : 0;
}
