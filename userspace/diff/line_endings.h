/* Makes a text's line endings and its byte order mark no part of its lines, or of a change. */
#pragma once

#include "diff/patch.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Splits a text into lines, in place. The text must have a NUL after its last byte. */
struct text_lines {
	char *next;
	char *end;
	size_t number; /* of the line that was taken last */
	bool has_nul;  /* that line does, so its text seems shorter than it is */
};

struct text_lines text_lines_make(char *text, size_t size);
/* Sets the `text` and `had_return` of `line`. False at the end. */
bool text_lines_next(struct text_lines *lines, struct patch_line *line);

/* Whether a line has a CR inside it. C's compilers start a new line there, and a diff does not. */
bool line_endings_are_ambiguous(const struct patch_file *file);

/*
 * A diff shows a line as removed and added when only its ending changed. This turns such pairs into
 * context. See patch_file_finish() for `rematch`. 0 or -ENOMEM.
 */
int line_endings_ignore(struct patch_file *file, bool rematch);
