#include "report/html/source_text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "diff/line_endings.h"
#include "report/html/highlight.h"

#define MAX_SOURCE_BYTES (256 << 20)
/* A larger source stays plain, since its tokens would take up to 60 times its size. */
#define MAX_HIGHLIGHTED_BYTES (16 << 20)

/*
 * Ends the line at `at` with a NUL, and returns the start of the next. Compilers end a line at LF,
 * at CR LF, and at CR alone. There is a NUL at `end`; any before it becomes a space.
 */
static char *cut_line(char *at, char *end)
{
	for (; at < end && *at != '\n' && *at != '\r'; at++)
		if (!*at)
			*at = ' ';

	char *next = at + (at[0] == '\r' && at[1] == '\n' ? 2 : 1);

	*at = '\0';
	return next;
}

int source_text_split(struct source_text *source, const char *path)
{
	char *text = (char *)source->bytes.data, *end = text + source->bytes.size;
	char *at = text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);

	for (; at < end; at = cut_line(at, end)) {
		if (ARRAY_RESERVE(source->lines, source->capacity, source->line_count + 1) < 0)
			return -ENOMEM;
		source->lines[source->line_count++] = (struct patch_line){.text = at};
	}
	if (source->bytes.size > MAX_HIGHLIGHTED_BYTES)
		return 0;

	struct patch_file file = {
		.paths[SIDE_NEW] = (char *)path,
		.lines = source->lines,
		.line_count = source->line_count,
	};

	source->styles = calloc(source->bytes.size + 1, sizeof(*source->styles));
	return source->styles ? highlight_source(&file, text, source->styles) : -ENOMEM;
}

int source_text_init(struct source_text *source, const char *path)
{
	int r = file_read(AT_FDCWD, path, MAX_SOURCE_BYTES, &source->bytes);

	return r < 0 ? r : source_text_split(source, path);
}

void source_text_deinit(struct source_text *source)
{
	buffer_deinit(&source->bytes);
	free(source->styles);
	free(source->lines);
	*source = (struct source_text){0};
}

struct source_line source_text_line(const struct source_text *source, uint32_t number)
{
	const char *text = source->lines[number - 1].text;
	size_t offset = text - (const char *)source->bytes.data;

	return (struct source_line){
		.text = text,
		.size = strlen(text),
		.styles = source->styles ? source->styles + offset : NULL,
		/* Compilers count the bytes of a byte order mark as columns. */
		.first_column = number == 1 ? offset + 1 : 1,
	};
}
