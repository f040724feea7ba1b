#include "jit/files/node_paths.h"

#include <ctype.h>

/* Where the ":NUMBER" starts that the text ends in; or `end` if there is none. */
static const char *trim_number(const char *start, const char *end)
{
	const char *at = end;

	while (at > start && isdigit((unsigned char)at[-1]))
		at--;
	return at > start && at < end && at[-1] == ':' ? at - 1 : end;
}

/*
 * Finds the PATH in V8's "KIND:NAME PATH:LINE:COLUMN", which in node 18 has no column. Returns its
 * length, or 0.
 */
static size_t find_script(const char *name, const char **path)
{
	const char *start = strstr(name, " file:"), *end = name + strlen(name);

	/* A path can hold spaces, so the last space is only the last resort. */
	if (!start)
		start = strstr(name, " /");
	if (!start)
		start = strrchr(name, ' ');
	if (!start || trim_number(start + 1, end) == end)
		return 0;
	*path = start + 1;
	return trim_number(*path, trim_number(*path, end)) - *path;
}

static bool has_control_byte(const char *bytes, size_t size)
{
	while (size--)
		if ((unsigned char)bytes[size] < ' ')
			return true;
	return false;
}

void node_paths_restore(struct cursor body, const struct jitdump_load *load, const char *name)
{
	const char *path = NULL;
	size_t length = find_script(name, &path);
	struct jitdump_lines lines;
	struct jitdump_line line;

	cursor_copy(&body, &lines, sizeof(lines));
	while (length && lines.count-- && cursor_copy(&body, &line, sizeof(line))) {
		struct cursor rest = body;
		char *file = (char *)cursor_bytes(&rest, length + 1);
		bool length_fits;

		/* After the path must come the next entry, or the record's padding. */
		if (lines.count)
			length_fits = cursor_u64(&rest) - load->address <=
				      load->code_size + JITDUMP_LINE_SHIFT;
		else
			length_fits = cursor_left(&rest) < 8;
		/* The byte 0xff stands for the file before. */
		if (file && !file[length] && length_fits && has_control_byte(file, length) &&
		    strncmp(file, "node:", 5) != 0 && strcmp(file, "\xff") != 0)
			memcpy(file, path, length);
		cursor_string(&body);
	}
}
