#include "diff/digests.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"

#define DIGEST_BITS 24
#define DIGIT_BITS 6
#define DIGITS (DIGEST_BITS / DIGIT_BITS)

static const char BASE64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

void digests_deinit(struct digests *digests)
{
	free(digests->items);
	*digests = (struct digests){0};
}

uint32_t digest_of_line(const char *text, size_t size)
{
	uint8_t visible[256];
	uint32_t digest = 0;

	for (const char *end = text + size; text < end;) {
		size_t count = 0;

		for (; text < end && count < sizeof(visible); text++) {
			visible[count] = *text;
			count += visible[count] > ' ' && visible[count] <= '~';
		}
		digest = crc32(digest, visible, count);
	}
	return digest & ((1 << DIGEST_BITS) - 1);
}

int digests_add(struct digests *digests, uint32_t digest)
{
	if (ARRAY_RESERVE(digests->items, digests->capacity, digests->count + 1) < 0)
		return -ENOMEM;
	digests->items[digests->count++] = digest;
	return 0;
}

int digests_add_text(struct digests *digests, const char *text, size_t size)
{
	for (size_t at = 0; at < size;) {
		const char *newline = memchr(text + at, '\n', size - at);
		size_t length = newline ? (size_t)(newline - text) - at : size - at;

		if (digests_add(digests, digest_of_line(text + at, length)) < 0)
			return -ENOMEM;
		at += length + 1;
	}
	return 0;
}

int digests_add_file(struct digests *digests, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	int r = file_read(AT_FDCWD, path, SOURCE_MAX_BYTES, &text);

	if (r < 0)
		return r;
	return digests_add_text(digests, (const char *)text.data, text.size);
}

char *digests_encode(const struct digests *digests)
{
	char *text = malloc(digests->count * DIGITS + 1), *out = text;

	if (!text)
		return NULL;
	for (size_t i = 0; i < digests->count; i++)
		for (int digit = DIGITS; digit--;)
			*out++ = BASE64[(digests->items[i] >> digit * DIGIT_BITS) %
					(1 << DIGIT_BITS)];
	*out = 0;
	return text;
}

int digests_decode(struct digests *digests, const char *text)
{
	uint8_t values[UINT8_MAX + 1] = {0};

	for (int value = 0; BASE64[value]; value++)
		values[(uint8_t)BASE64[value]] = value;
	for (size_t count = strlen(text) / DIGITS; count; count--) {
		uint32_t digest = 0;

		for (int digit = 0; digit < DIGITS; digit++)
			digest = digest << DIGIT_BITS | values[(uint8_t)*text++];
		if (digests_add(digests, digest) < 0)
			return -ENOMEM;
	}
	return 0;
}
