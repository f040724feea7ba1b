#include "jit/dump_repair.h"

#include <ctype.h>

#include "jit/dump_reader.h"

/* A record of lines, and the load that it belongs to. */
struct function_lines {
	struct cursor lines;
	struct jitdump_load load;
	const char *name;
};

/* Steps to the next load that has lines. False at the end. */
static bool next_function(struct cursor *records, struct function_lines *function)
{
	struct dump_record record;
	bool has_lines = false;

	while (dump_read_record(records, &record)) {
		if (record.prefix.type == JITDUMP_LINES) {
			function->lines = record.body;
			has_lines = true;
		} else if (record.prefix.type == JITDUMP_LOAD && has_lines) {
			cursor_copy(&record.body, &function->load, sizeof(function->load));
			function->name = cursor_string(&record.body);
			return true;
		}
	}
	return false;
}

static bool is_inside(const struct function_lines *function, uint64_t address)
{
	return address - function->load.address <= function->load.code_size + JITDUMP_LINE_SHIFT;
}

/* Finds the PATH in V8's "KIND:NAME PATH:LINE:COLUMN". Returns its length, or 0. */
static size_t find_script(const char *name, const char **path)
{
	const char *start = strstr(name, " file:"), *end = name + strlen(name);

	/* A path can hold spaces, so the last space is only the last resort. */
	if (!start)
		start = strstr(name, " /");
	if (!start)
		start = strrchr(name, ' ');
	if (!start)
		return 0;
	for (int number = 0; number < 2; number++) {
		while (end > start && isdigit((unsigned char)end[-1]))
			end--;
		if (end <= start + 1 || *--end != ':')
			return 0;
	}
	*path = start + 1;
	return end - *path;
}

static bool has_control_byte(const char *bytes, size_t size)
{
	while (size--)
		if ((unsigned char)bytes[size] < ' ')
			return true;
	return false;
}

/*
 * Node 20 copies a script's path from freed memory. The length is right, but the bytes may be
 * anything, and a NUL among them makes perf misread every later entry. The function's name contains
 * the true path, so this copies the path from there.
 */
static void restore_paths(struct function_lines *function)
{
	struct cursor *body = &function->lines;
	const char *path = NULL;
	size_t length = find_script(function->name, &path);
	struct jitdump_lines lines;
	struct jitdump_line line;

	cursor_copy(body, &lines, sizeof(lines));
	while (length && lines.count-- && cursor_copy(body, &line, sizeof(line))) {
		struct cursor rest = *body;
		char *file = (char *)cursor_bytes(&rest, length + 1);
		bool length_fits;

		/* After the path must come the next entry, or the record's padding. */
		if (lines.count)
			length_fits = is_inside(function, cursor_u64(&rest));
		else
			length_fits = cursor_left(&rest) < 8;
		if (file && !file[length] && length_fits && has_control_byte(file, length) &&
		    strncmp(file, "node:", 5) != 0)
			memcpy(file, path, length);
		cursor_string(body);
	}
}

/* Takes `shift` off each address, and ends the table at the first address outside the function. */
static void correct_addresses(struct function_lines *function, uint64_t shift)
{
	struct cursor *body = &function->lines;
	uint8_t *bytes = (uint8_t *)body->data;
	size_t start = body->offset;
	struct jitdump_lines lines;
	struct jitdump_line line;
	uint64_t count = 0;

	if (!cursor_copy(body, &lines, sizeof(lines)))
		return;
	for (size_t at = body->offset; count < lines.count && dump_read_line(body, &line) &&
				       is_inside(function, line.address);
	     at = body->offset, count++) {
		line.address -= shift;
		memcpy(bytes + at, &line, sizeof(line));
	}
	lines.count = count;
	memcpy(bytes + start, &lines, sizeof(lines));
}

void dump_repair_lines(struct cursor records)
{
	struct function_lines function;

	for (struct cursor rest = records; next_function(&rest, &function);)
		restore_paths(&function);

	uint64_t shift = dump_lines_are_shifted(records) ? JITDUMP_LINE_SHIFT : 0;

	while (next_function(&records, &function))
		correct_addresses(&function, shift);
}
