#include "base/cursor.h"

#include "base/buffer.h"
#include "unit.h"

TEST(reads_back_what_a_buffer_wrote)
{
	_cleanup_(buffer_deinit) struct buffer buffer = {0};

	buffer_uint(&buffer, 0x1234, 2);
	buffer_uleb(&buffer, UINT64_MAX);
	buffer_bytes(&buffer, "hi", 3);
	buffer_align(&buffer, 8);
	buffer_uint(&buffer, 7, 8);

	struct cursor cursor = cursor_make("sample", buffer.data, buffer.size);

	assert_int_equal(cursor_u16(&cursor), 0x1234);
	assert_int_equal(cursor_uleb(&cursor), UINT64_MAX);
	assert_string_equal(cursor_string(&cursor), "hi");
	cursor_align(&cursor, 8);
	assert_int_equal(cursor_u64(&cursor), 7);
	assert_false(cursor.failed);
	assert_int_equal(cursor_left(&cursor), 0);
}

TEST(a_failure_sticks_and_names_its_offset)
{
	struct cursor cursor = cursor_make("sample", "abcdef", 6);
	struct error error;

	assert_int_equal(cursor_u32(&cursor), 0x64636261);
	assert_int_equal(cursor_u32(&cursor), 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_int_equal(cursor_check(&cursor, &error), -EBADMSG);
	assert_string_equal(error.text, "sample is cut short or damaged at offset 4");
}

TEST(a_slice_stops_at_its_own_end)
{
	struct cursor cursor = cursor_make("sample", "abc\0", 4);
	struct cursor slice = cursor_slice(&cursor, 3);

	assert_string_equal(cursor_string(&slice), "");
	assert_true(slice.failed);
	assert_false(cursor.failed);
	assert_true(cursor_slice(&cursor, UINT64_MAX).failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_back_what_a_buffer_wrote),
		cmocka_unit_test(a_failure_sticks_and_names_its_offset),
		cmocka_unit_test(a_slice_stops_at_its_own_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
