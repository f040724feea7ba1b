#include "diff/utf16.h"

#include <errno.h>

#include "base/cleanup.h"

#define MARK 0xfeff
#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00
#define SURROGATE_BITS 10

static uint32_t unit_at(const uint8_t *bytes, bool is_big_endian)
{
	return bytes[!is_big_endian] << 8 | bytes[is_big_endian];
}

static void put_utf8(struct buffer *out, uint32_t code)
{
	static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	buffer_uint(out, leads[more] | code >> 6 * more, 1);
	while (more--)
		buffer_uint(out, 0x80 | (code >> 6 * more & 0x3f), 1);
}

int utf16_convert(struct buffer *text)
{
	_cleanup_(buffer_deinit) struct buffer out = {0};
	bool is_big_endian = text->size >= 2 && unit_at(text->data, true) == MARK;

	if (text->size < 2 || unit_at(text->data, is_big_endian) != MARK)
		return 0;
	for (size_t at = 2; at + 2 <= text->size; at += 2) {
		uint32_t code = unit_at(text->data + at, is_big_endian);

		if (code >= HIGH_SURROGATE && code < LOW_SURROGATE && at + 4 <= text->size) {
			at += 2;
			code = 0x10000 + ((code - HIGH_SURROGATE) << SURROGATE_BITS) +
			       unit_at(text->data + at, is_big_endian) % (1 << SURROGATE_BITS);
		}
		put_utf8(&out, code);
	}
	if (!buffer_zeros(&out, 1))
		return -ENOMEM;
	out.size--;
	out = TAKE(*text, out);
	return 0;
}
