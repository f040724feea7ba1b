/* A source's text, cut into lines and given its syntax styles. */
#pragma once

#include "base/buffer.h"
#include "diff/patch.h"

struct source_line {
	const char *text; /* without the line's ending, or the file's byte order mark */
	size_t size;
	const uint8_t *styles; /* an enum syntax_style for each byte; NULL for all plain */
	uint32_t first_column; /* of `text`, as compilers count */
};

struct source_text {
	struct buffer bytes;
	uint8_t *styles;
	struct patch_line *lines; /* only their `text` is set, which lies in `bytes` */
	size_t line_count, capacity;
};

/* `source` must start zeroed. 0 or a negative errno. Call source_text_deinit() in either case. */
int source_text_init(struct source_text *source, const char *path);
/* The same for a source whose `bytes` are filled in already, with a NUL after them. */
int source_text_split(struct source_text *source, const char *path);
void source_text_deinit(struct source_text *source);

/* `number` is from 1 to `line_count`. */
struct source_line source_text_line(const struct source_text *source, uint32_t number);
