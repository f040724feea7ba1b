#include "names.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* No character of a descriptor becomes more than this: "Z" is ", boolean". */
#define MAX_GROWTH 9

static const char *primitive_name(char code)
{
	static const char *const names[] = {"Bbyte", "Cchar", "Ddouble", "Ffloat",
					    "Iint",  "Jlong", "Sshort",	 "Zboolean"};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (names[i][0] == code)
			return names[i] + 1;
	return "?";
}

/* A signature has '/' after a package and '.' before a hidden class's number. Java swaps them. */
static char *put_class(char *out, const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (name[i] == '/')
			*out++ = '.';
		else if (name[i] == '.')
			*out++ = '/';
		else
			*out++ = name[i];
	}
	return out;
}

/* Writes the type at `*descriptor`, and steps past it. */
static char *put_type(char *out, const char **descriptor)
{
	static const char implicit[] = "java/lang/";
	size_t dimensions = strspn(*descriptor, "[");
	const char *at = *descriptor + dimensions;

	if (*at == 'L') {
		at++;
		if (!strncmp(at, implicit, strlen(implicit)) &&
		    at[strlen(implicit) + strcspn(at + strlen(implicit), "/;")] != '/')
			at += strlen(implicit);

		size_t length = strcspn(at, ";");

		out = put_class(out, at, length);
		at += length;
	} else {
		out = stpcpy(out, primitive_name(*at));
	}
	while (dimensions--)
		out = stpcpy(out, "[]");
	*descriptor = *at ? at + 1 : at;
	return out;
}

/* The 10 bits in a UTF-16 surrogate of the kind that starts with `kind`, or -1. */
static int surrogate_bits(const uint8_t *at, uint8_t kind)
{
	if (at[0] != 0xed || (at[1] & 0xf0) != kind || !at[2])
		return -1;
	return (at[1] & 0x0f) << 6 | (at[2] & 0x3f);
}

/* The JVM writes a character above U+FFFF as two surrogates, of three bytes each. */
static char *make_plain_utf8(char *text)
{
	uint8_t *out = (uint8_t *)text;

	for (const uint8_t *at = out; *at;) {
		int high = surrogate_bits(at, 0xa0);
		int low = high < 0 ? -1 : surrogate_bits(at + 3, 0xb0);

		if (low < 0) {
			*out++ = *at < ' ' || *at == 0x7f ? '?' : *at;
			at++;
			continue;
		}

		uint32_t point = 0x10000 + (high << 10 | low);

		*out++ = 0xf0 | point >> 18;
		for (int shift = 12; shift >= 0; shift -= 6)
			*out++ = 0x80 | (point >> shift & 0x3f);
		at += 6;
	}
	*out = '\0';
	return text;
}

static const char *class_name(const char *signature)
{
	return signature[0] == 'L' ? signature + 1 : signature;
}

char *names_method(const char *class_signature, const char *name, const char *descriptor)
{
	const char *owner = class_name(class_signature);
	char *text = malloc(strlen(owner) + strlen(name) + MAX_GROWTH * strlen(descriptor) +
			    sizeof(".()"));

	if (!text)
		return NULL;

	char *out = put_class(text, owner, strcspn(owner, ";"));

	*out++ = '.';
	out = stpcpy(out, name);
	*out++ = '(';
	if (*descriptor == '(')
		descriptor++;
	for (const char *first = descriptor; *descriptor && *descriptor != ')';) {
		if (descriptor != first)
			out = stpcpy(out, ", ");
		out = put_type(out, &descriptor);
	}
	strcpy(out, ")");
	return make_plain_utf8(text);
}

char *names_file(const char *class_signature, const char *source_name)
{
	const char *owner = class_name(class_signature), *last_slash = strrchr(owner, '/');
	const char *tail = ".class";
	size_t kept = strcspn(owner, ".;");

	if (source_name && *source_name) {
		tail = source_name;
		kept = last_slash ? last_slash + 1 - owner : 0;
	}

	char *text = malloc(kept + strlen(tail) + 1);

	if (!text)
		return NULL;
	strcpy(mempcpy(text, owner, kept), tail);
	return make_plain_utf8(text);
}
