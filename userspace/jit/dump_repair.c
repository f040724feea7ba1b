#include "jit/dump_repair.h"

#include <ctype.h>

#include "jit/dump_reader.h"

/* A record of lines, and the load that it belongs to. */
struct function {
	struct cursor lines;
	struct jitdump_load load;
	const char *name;
};

static bool next_function(struct cursor *records, struct function *function)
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

static bool is_inside(const struct function *function, uint64_t address)
{
	return address - function->load.address <= function->load.code_size + JITDUMP_LINE_SHIFT;
}

/* The length of the PATH in V8's "KIND:NAME PATH:LINE:COLUMN", or 0. */
static size_t find_script(const char *name, const char **path)
{
	const char *start = strstr(name, " file:") ?: strstr(name, " /") ?: strrchr(name, ' ');
	const char *end = name + strlen(name);

	for (int number = 0; start && number < 2; number++) {
		while (end > start && isdigit((unsigned char)end[-1]))
			end--;
		if (end <= start + 1 || *--end != ':')
			return 0;
	}
	*path = start ? start + 1 : NULL;
	return start ? end - *path : 0;
}

static bool has_control_byte(const char *bytes, size_t size)
{
	while (size--)
		if ((unsigned char)bytes[size] < ' ')
			return true;
	return false;
}

/*
 * Node 20 copies a script's path from freed memory: the length is right, but the bytes may be
 * anything, NULs too, after which perf misreads every entry. The function's name has the path.
 */
static void restore_paths(struct function *function)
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
		bool ends_well = lines.count ? is_inside(function, cursor_u64(&rest))
					     : cursor_left(&rest) < 8;

		if (file && !file[length] && ends_well && has_control_byte(file, length) &&
		    strncmp(file, "node:", 5) != 0)
			memcpy(file, path, length);
		cursor_string(body);
	}
}

/* Takes `shift` off each address, and ends the table at the first that makes no sense. */
static void settle_addresses(struct function *function, uint64_t shift)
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
	struct function function;

	for (struct cursor rest = records; next_function(&rest, &function);)
		restore_paths(&function);

	uint64_t shift = dump_lines_are_shifted(records) ? JITDUMP_LINE_SHIFT : 0;

	while (next_function(&records, &function))
		settle_addresses(&function, shift);
}
