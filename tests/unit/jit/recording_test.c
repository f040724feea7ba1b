#include "jit/recording.h"

#include "unit.h"

/* A recording with one mapping, whose record ends with `ids_size` bytes of sample ids. */
static struct recording make_recording(struct buffer *file, size_t ids_size, struct store *store)
{
	size_t size = sizeof(struct perf_event_header) + sizeof(struct perf_mapping) + 8 + ids_size;
	struct recording_header header = {.magic = {'P', 'E', 'R', 'F', 'I', 'L', 'E', '2'},
					  .data = {sizeof(header), size}};
	struct perf_event_header record = {.type = PERF_RECORD_MMAP2, .size = size};

	buffer_bytes(file, &header, sizeof(header));
	buffer_bytes(file, &record, sizeof(record));
	buffer_zeros(file, size - sizeof(record));
	return (struct recording){
		.name = "perf.data", .bytes = file->data, .size = file->size, .store = store};
}

static int scan(size_t ids_size, uint64_t data_offset)
{
	_cleanup_(buffer_deinit) struct buffer file = {0};
	_cleanup_(dump_store_deinit) struct store store = {0};
	struct recording recording = make_recording(&file, ids_size, &store);
	struct recording_header *header = (struct recording_header *)file.data;
	struct error error;

	/* The bytes before the record become one more record, of a type that is passed over. */
	if (data_offset < header->data.offset) {
		struct perf_event_header cover = {.size = header->data.offset - data_offset};

		memcpy(file.data + data_offset, &cover, sizeof(cover));
		header->data.size += cover.size;
		header->data.offset = data_offset;
	}
	return recording_scan(&recording, &error);
}

TEST(records_that_the_edit_would_damage_are_refused)
{
	const size_t header_size = sizeof(struct recording_header);

	assert_int_equal(scan(48, header_size), 0);
	/* A marker with these ids and a long path would overflow its 16-bit size. */
	assert_int_equal(scan(65000, header_size), -EBADMSG);
	/* The edit rewrites the header, and so these records. */
	assert_int_equal(scan(48, offsetof(struct recording_header, attributes)), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_that_the_edit_would_damage_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
