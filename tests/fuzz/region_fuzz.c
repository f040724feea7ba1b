/*
 * A message from the runtime, and the region behind it: a 16-bit length, the one, then the other.
 */
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/file.h"
#include "collect/named.h"
#include "source/region/contents.h"
#include "source/region/message.h"

static void read_region(int fd, const struct message *message, const struct module *module)
{
	_cleanup_(contents_deinit) struct contents contents = {0};
	_cleanup_(named_deinit) struct named_counters named = {0};
	struct error error;

	if (contents_open(&contents, fd, &message->fields, module, &error) < 0 ||
	    !contents.header.live)
		return;
	while (!contents.slicing.is_last && contents_read_slice(&contents, fd, NULL, &error) == 0)
		if (!module)
			named_add(&named, &contents.sample, false, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct module module = {
		.sections = {{0, 64, 0, true}, {128, 65536, 0, false}, {1 << 20, 16, 0xff, false}},
		.section_count = 3};
	struct cursor input = cursor_make("input", data, size);
	size_t message_size = cursor_u16(&input);
	const void *bytes = cursor_bytes(&input, message_size);
	struct message message;
	struct error error;

	if (!bytes || message_parse(bytes, message_size, &message, &error) < 0 ||
	    message.fields.head.type != PROTOCOL_REGION)
		return 0;

	_cleanup_close_ int fd = memfd_create("region", 0);

	if (file_write(fd, data + input.offset, cursor_left(&input)) == 0) {
		read_region(fd, &message, NULL);
		read_region(fd, &message, &module);
	}
	return 0;
}
