#include "collect/label_file.h"

#include "unit.h"

#define ID "0123456789abcdef"

static struct error error;

/* A header of version 1 and one record, byte for byte as docs/output.md has them. */
static const char file[] = "pklb\1\0\0\0"
			   "test\0" ID "\6\0\0\0"
			   "\3\1"
			   "\xc5\1\x80\1";
#define FILE_BYTES (sizeof(file) - 1)
#define HEADER_BYTES 8

TEST(records_are_written_as_released_under_a_new_version)
{
	_cleanup_(buffer_deinit) struct buffer out = {0};
	struct count items[] = {{3, 1}, {200, 128}};

	labels_put_header(&out);
	labels_put_record(&out, "test", (const uint8_t *)ID, &(struct counts){items, 2, 2});
	assert_int_equal(out.size, FILE_BYTES);
	assert_memory_equal(out.data, "pklb\2\0\0\0", HEADER_BYTES);
	assert_memory_equal(out.data + HEADER_BYTES, file + HEADER_BYTES,
			    FILE_BYTES - HEADER_BYTES);
}

TEST(the_released_format_is_read)
{
	struct cursor in = cursor_make("labels.bin", file, FILE_BYTES);
	struct label_record record;
	struct count counts[3];

	assert_int_equal(labels_take_header(&in, &error), 0);
	assert_int_equal(labels_take_record(&in, &record, &error), 0);
	assert_int_equal(cursor_left(&in), 0);
	assert_string_equal(record.name, "test");
	assert_memory_equal(record.module_id, ID, MODULE_ID_BYTES);
	assert_true(labels_next_count(&record, &counts[0]));
	assert_true(labels_next_count(&record, &counts[1]));
	assert_false(labels_next_count(&record, &counts[2]));
	assert_memory_equal(counts, ((struct count[]){{3, 1}, {200, 128}}), 2 * sizeof(*counts));
}

TEST(a_record_that_is_cut_anywhere_is_refused)
{
	for (size_t size = HEADER_BYTES + 1; size < FILE_BYTES; size++) {
		struct cursor in = cursor_make("labels.bin", file, size);
		struct label_record record;

		assert_int_equal(labels_take_header(&in, &error), 0);
		assert_int_equal(labels_take_record(&in, &record, &error), -EBADMSG);
	}
}

TEST(a_foreign_or_newer_header_is_refused)
{
	struct cursor foreign = cursor_make("labels.bin", "PK\3\4\1\0\0\0", HEADER_BYTES);
	struct cursor newer = cursor_make("labels.bin", "pklb\3\0\0\0", HEADER_BYTES);

	assert_int_equal(labels_take_header(&foreign, &error), -EBADMSG);
	assert_int_equal(labels_take_header(&newer, &error), -ENOTSUP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_are_written_as_released_under_a_new_version),
		cmocka_unit_test(the_released_format_is_read),
		cmocka_unit_test(a_record_that_is_cut_anywhere_is_refused),
		cmocka_unit_test(a_foreign_or_newer_header_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
