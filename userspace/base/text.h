/* Strings that come from users and from the programs under test. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The length of the well-formed UTF-8 sequence at `text`, or 0. Sets *point to its code point. */
size_t text_decode_utf8(const char *text, uint32_t *point);
/* Replaces each byte that is not part of valid UTF-8 with '?'. */
void text_make_utf8(char *text);
/* The same, and control characters too, so that a terminal shows the text and obeys none of it. */
void text_make_printable(char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Parses all of `text` as a decimal number of at most `max`. 0 or -EINVAL. */
int text_to_u64(const char *text, uint64_t max, uint64_t *value);

/* Writes two lower-case digits for each byte, and a NUL. */
void text_to_hex(const uint8_t *bytes, size_t size, char *out);

/* These return a string to free(), or NULL when out of memory. */
char *text_format(const char *format, ...) _printf_(1);
/* `word` as a shell reads it back; quoted only when it has to be. */
char *text_shell_quote(const char *word);
/* `text` with '%' and each byte outside ASCII written as %XX, as in a URL. */
char *text_percent_encode(const char *text);

/* Undoes text_percent_encode(), in place. */
void text_percent_decode(char *text);
