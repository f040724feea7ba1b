/* The input is a 32-bit length, a .gcda of that length, and a .gcno. Merges one, and reads the
 * other. */
#include <assert.h>

#include "toolchain/gcov/notes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(buffer_deinit) struct buffer image = {0}, sum = {0}, rest = {0};
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;
	struct cursor cursor = cursor_make("input", data, size);
	size_t length = cursor_u32(&cursor);
	const void *first = cursor_bytes(&cursor, length);
	struct error error;

	if (!first || !length)
		return 0;
	buffer_bytes(&image, first, length);
	buffer_bytes(&sum, first, length);
	buffer_bytes(&rest, data + cursor.offset, cursor_left(&cursor));
	gcda_merge(&sum, &rest, GCDA_ADD, "sum", &error);
	if (gcda_merge(&sum, &image, GCDA_ADD, "sum", &error) == 0) {
		int r = gcda_merge(&sum, &image, GCDA_SUBTRACT, "sum", &error);

		assert(r == 0);
	}
	gcov_notes_create(&rest, &notes);
	return 0;
}
