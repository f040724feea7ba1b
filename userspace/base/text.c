#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t text_decode_utf8(const char *text, uint32_t *point)
{
	const unsigned char *at = (const unsigned char *)text;
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	size_t length = at[0] < 0x80 ? 1 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;

	if ((at[0] & 0xc0) == 0x80 || at[0] > 0xf4)
		return 0;
	*point = length == 1 ? at[0] : at[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | (at[i] & 0x3f);
	}
	if (*point < least[length] || *point > 0x10ffff || (*point & ~0x7ffU) == 0xd800)
		return 0;
	return length;
}

static void replace_bytes(char *text, bool controls)
{
	while (*text) {
		uint32_t point = 0;
		size_t length = text_decode_utf8(text, &point);

		if (!length || (controls && (point < 0x20 || (point >= 0x7f && point < 0xa0))))
			*text++ = '?';
		else
			text += length;
	}
}

void text_make_utf8(char *text)
{
	replace_bytes(text, false);
}

void text_make_printable(char *text)
{
	replace_bytes(text, true);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

int text_to_u64(const char *text, uint64_t max, uint64_t *value)
{
	char *end;

	if (*text < '0' || *text > '9')
		return -EINVAL;
	errno = 0;
	uint64_t parsed = strtoull(text, &end, 10);

	if (errno || *end || parsed > max)
		return -EINVAL;
	*value = parsed;
	return 0;
}

void text_to_hex(const uint8_t *bytes, size_t size, char *out)
{
	*out = 0;
	for (size_t i = 0; i < size; i++)
		snprintf(out + 2 * i, 3, "%02x", bytes[i]);
}

char *text_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);

	va_end(arguments);
	return length < 0 ? NULL : text;
}

char *text_shell_quote(const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=.,/:@%";

	if (*word && !word[strspn(word, plain)])
		return strdup(word);

	char *quoted = malloc(4 * strlen(word) + 3), *out = quoted;

	if (!quoted)
		return NULL;
	*out++ = '\'';
	for (; *word; word++) {
		if (*word == '\'')
			out = stpcpy(out, "'\\''");
		else
			*out++ = *word;
	}
	stpcpy(out, "'");
	return quoted;
}

char *text_percent_encode(const char *text)
{
	char *encoded = calloc(strlen(text) + 1, 3), *out = encoded;

	for (const unsigned char *at = (const unsigned char *)text; encoded && *at; at++) {
		if (*at == '%' || *at >= 0x80)
			out += sprintf(out, "%%%02X", *at);
		else
			*out++ = *at;
	}
	return encoded;
}

void text_percent_decode(char *text)
{
	const char *at = text;

	while (*at) {
		if (*at == '%' && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			*text++ = strtoul((char[]){at[1], at[2], 0}, NULL, 16);
			at += 3;
		} else {
			*text++ = *at++;
		}
	}
	*text = '\0';
}
