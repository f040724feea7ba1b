#include "jit/files/perf_data.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"

#define MAX_BUILD_ID_BYTES 20

struct perf_data_id {
	uint64_t id;
	const struct perf_event_attr *event;
};

static int compare_ids(const void *left, const void *right)
{
	const struct perf_data_id *a = left, *b = right;

	return COMPARE(a->id, b->id);
}

/* What precedes the records is copied as it is, so the events and their ids must lie there. */
static struct cursor section_before_records(const struct perf_data *data,
					    struct perf_data_section section)
{
	struct cursor head =
		cursor_make(data->file.path, data->file.data, data->header.data.offset);

	cursor_seek(&head, section.offset);
	return cursor_slice(&head, section.size);
}

/* An entry is as much of a perf_event_attr as that perf knew, and then the place of its ids. */
static int read_event(struct perf_data *data, struct cursor entry, struct perf_event_attr *event,
		      struct error *error)
{
	const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	struct perf_data_section place;
	struct cursor attributes = cursor_slice(&entry, cursor_left(&entry) - sizeof(place));

	cursor_copy(&attributes, event, MIN(sizeof(*event), cursor_left(&attributes)));
	cursor_copy(&entry, &place, sizeof(place));
	if ((event->sample_type & needed) != needed || !event->sample_id_all)
		return error_set(error, -ENOTSUP, "the samples of %s have no times",
				 data->file.path);

	struct cursor ids = section_before_records(data, place);

	/* Sections that overlap could otherwise ask for far more memory than the file's size. */
	if (data->id_count + cursor_left(&ids) / sizeof(uint64_t) > data->header.data.offset)
		return cursor_fail(&ids, error, "the events have too many ids");
	while (cursor_left(&ids)) {
		if (ARRAY_RESERVE(data->ids, data->id_capacity, data->id_count + 1) < 0)
			return error_no_memory(error);
		data->ids[data->id_count++] = (struct perf_data_id){cursor_u64(&ids), event};
	}
	return cursor_check(&ids, error);
}

static int read_events(struct perf_data *data, struct error *error)
{
	struct cursor entries = section_before_records(data, data->header.attributes);
	uint64_t entry_size = data->header.attribute_size;

	if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_data_section) ||
	    cursor_left(&entries) < entry_size)
		return cursor_fail(&entries, error, "no event is described");
	data->event_count = cursor_left(&entries) / entry_size;
	data->events = calloc(data->event_count, sizeof(*data->events));
	if (!data->events)
		return error_no_memory(error);
	for (size_t i = 0; i < data->event_count; i++) {
		int r = read_event(data, cursor_slice(&entries, entry_size), &data->events[i],
				   error);

		if (r < 0)
			return r;
	}
	array_sort_unless_sorted(data->ids, data->id_count, sizeof(*data->ids), compare_ids);
	return 0;
}

int perf_data_init(struct perf_data *data, const char *path, struct error *error)
{
	struct perf_data_header *header = &data->header;
	int r = mapped_file_init(&data->file, path, error);

	if (r < 0)
		return r;

	struct cursor file = mapped_file_cursor(&data->file);

	cursor_copy(&file, header, sizeof(*header));
	if (memcmp(header->magic, "PERFILE2", sizeof(header->magic)) != 0 ||
	    header->size != sizeof(*header) || !header->data.size)
		return error_set(error, -EBADMSG, "%s is not a finished recording", path);
	if (header->data.offset < sizeof(*header))
		return error_set(error, -EBADMSG, "the records of %s overlap its header", path);
	cursor_seek(&file, header->data.offset);
	data->records = cursor_slice(&file, header->data.size);
	if (file.failed)
		return cursor_check(&file, error);
	return read_events(data, error);
}

void perf_data_deinit(struct perf_data *data)
{
	free(data->ids);
	free(data->events);
	mapped_file_deinit(&data->file);
}

bool perf_data_next(struct perf_data *data, struct cursor *records, struct perf_record *record)
{
	if (!cursor_left(records))
		return false;
	record->offset = records->offset;
	cursor_copy(records, &record->header, sizeof(record->header));
	record->body = cursor_slice(records, record->header.size - sizeof(record->header));
	mapped_file_spend(&data->file, record->header.size);
	return !records->failed;
}

struct perf_record perf_data_record_at(struct perf_data *data, size_t offset)
{
	struct cursor records = data->records;
	struct perf_record record = {0};

	cursor_seek(&records, offset);
	perf_data_next(data, &records, &record);
	return record;
}

/* The size of those of these fields that the event has, where each takes 8 bytes. */
static size_t size_of_fields(const struct perf_event_attr *event, uint64_t fields)
{
	return __builtin_popcountll(event->sample_type & fields) * sizeof(uint64_t);
}

/* A cursor at the last `size` bytes of the body, where records other than samples have their ids.
 */
static struct cursor tail_of(struct cursor body, size_t size)
{
	cursor_bytes(&body, cursor_left(&body) - size);
	return body;
}

/* perf sees to it that the id has the same place in the records of all its events. */
static uint64_t read_id(const struct perf_event_attr *event, const struct perf_record *record)
{
	const uint64_t before =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	bool is_outermost = event->sample_type & PERF_SAMPLE_IDENTIFIER;
	struct cursor body = record->body;

	if (!is_outermost && !(event->sample_type & PERF_SAMPLE_ID))
		return 0;
	if (record->header.type != PERF_RECORD_SAMPLE)
		body = tail_of(body,
			       is_outermost ? sizeof(uint64_t) : size_of_fields(event, from_id));
	else if (!is_outermost)
		cursor_bytes(&body, size_of_fields(event, before));
	return cursor_u64(&body);
}

const struct perf_event_attr *perf_data_event_of(const struct perf_data *data,
						 const struct perf_record *record)
{
	if (data->event_count == 1 || !data->id_count)
		return data->events;

	struct perf_data_id key = {.id = read_id(data->events, record)};
	const struct perf_data_id *found =
		bsearch(&key, data->ids, data->id_count, sizeof(key), compare_ids);

	return found ? found->event : data->events;
}

struct perf_origin perf_data_origin(const struct perf_data *data, const struct perf_record *record)
{
	const uint64_t ids = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
			     PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	struct perf_origin origin = {0};
	struct cursor body = record->body;

	if (record->header.type >= PERF_DATA_FIRST_OWN_TYPE)
		return origin;

	const struct perf_event_attr *event = perf_data_event_of(data, record);

	if (record->header.type == PERF_RECORD_SAMPLE)
		cursor_bytes(&body, size_of_fields(event, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	else
		body = tail_of(body, size_of_fields(event, ids));
	cursor_copy(&body, &origin, sizeof(origin));
	if (origin.time_ns == UINT64_MAX)
		origin.time_ns = 0;
	return origin;
}

bool perf_record_read_mapping(const struct perf_record *record, struct perf_mapping_record *out)
{
	struct cursor body = record->body;

	if (record->header.type != PERF_RECORD_MMAP2)
		return false;
	out->misc = record->header.misc;
	cursor_copy(&body, &out->fields, sizeof(out->fields));
	out->path = cursor_string(&body);
	return !body.failed && out->fields.address + out->fields.size > out->fields.address;
}

struct perf_file_identity perf_mapping_identity(const struct perf_mapping_record *mapping)
{
	struct perf_file_identity identity = {.is_build_id =
						      mapping->misc & PERF_DATA_MISC_BUILD_ID};

	memcpy(identity.bytes,
	       (const char *)&mapping->fields + offsetof(struct perf_mapping, major),
	       sizeof(identity.bytes));
	return identity;
}

void perf_mapping_set_identity(struct perf_mapping_record *mapping,
			       const struct perf_file_identity *identity)
{
	mapping->misc &= ~PERF_DATA_MISC_BUILD_ID;
	if (identity->is_build_id)
		mapping->misc |= PERF_DATA_MISC_BUILD_ID;
	memcpy((char *)&mapping->fields + offsetof(struct perf_mapping, major), identity->bytes,
	       sizeof(identity->bytes));
}

struct perf_file_identity perf_identity_of_build_id(const void *build_id, size_t size)
{
	struct perf_file_identity identity = {true, {MIN(size, MAX_BUILD_ID_BYTES)}};

	memcpy(identity.bytes + sizeof(uint32_t), build_id, identity.bytes[0]);
	return identity;
}

bool perf_identity_has_build_id(const struct perf_file_identity *identity)
{
	return identity->is_build_id && identity->bytes[0] &&
	       identity->bytes[0] <= MAX_BUILD_ID_BYTES;
}

/* An old perf gives every build id 20 bytes, by adding zeros. */
bool perf_identity_is_same_build(const struct perf_file_identity *a,
				 const struct perf_file_identity *b)
{
	if (!perf_identity_has_build_id(a) || !perf_identity_has_build_id(b))
		return false;

	struct perf_file_identity padded_a =
		perf_identity_of_build_id(a->bytes + sizeof(uint32_t), a->bytes[0]);
	struct perf_file_identity padded_b =
		perf_identity_of_build_id(b->bytes + sizeof(uint32_t), b->bytes[0]);

	return !memcmp(padded_a.bytes + sizeof(uint32_t), padded_b.bytes + sizeof(uint32_t),
		       MAX_BUILD_ID_BYTES);
}

void perf_identity_to_hex(const struct perf_file_identity *identity, char *out)
{
	text_to_hex(identity->bytes + sizeof(uint32_t),
		    perf_identity_has_build_id(identity) ? identity->bytes[0] : 0, out);
}
