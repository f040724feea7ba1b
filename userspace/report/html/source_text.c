#include "report/html/source_text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "report/html/syntax.h"

#define MAX_SOURCE_BYTES (256 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Compilers end a line at LF, at CR LF, and at CR alone. The text has a NUL after its end. */
static size_t find_next_line(const char *text, size_t size, size_t at)
{
	while (at < size && text[at] != '\n' && text[at] != '\r')
		at++;
	if (at == size)
		return size;
	return at + (text[at] == '\r' && text[at + 1] == '\n' ? 2 : 1);
}

int source_text_init(struct source_text *source, const char *path)
{
	int r = file_read(AT_FDCWD, path, MAX_SOURCE_BYTES, &source->bytes);

	if (r < 0)
		return r;

	const char *text = (const char *)source->bytes.data;
	size_t size = source->bytes.size;
	size_t at = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

	source->styles = calloc(size + 1, sizeof(*source->styles));
	if (!source->styles)
		return -ENOMEM;
	syntax_find_styles(path, text + at, size - at, source->styles + at);
	for (; at < size; at = find_next_line(text, size, at)) {
		if (ARRAY_RESERVE(source->starts, source->capacity, source->line_count + 2) < 0)
			return -ENOMEM;
		source->starts[source->line_count++] = at;
		source->starts[source->line_count] = size;
	}
	return 0;
}

void source_text_deinit(struct source_text *source)
{
	buffer_deinit(&source->bytes);
	free(source->styles);
	free(source->starts);
	*source = (struct source_text){0};
}

struct source_line source_text_line(const struct source_text *source, uint32_t number)
{
	const char *text = (const char *)source->bytes.data;
	size_t start = source->starts[number - 1], end = source->starts[number];

	while (end > start && (text[end - 1] == '\n' || text[end - 1] == '\r'))
		end--;
	/* Compilers count the bytes of a byte order mark as columns. */
	return (struct source_line){text + start, end - start, source->styles + start,
				    number == 1 ? start + 1 : 1};
}
