#include "jit/files/perf_features.h"

#include <limits.h>

#define MISC_HAS_SIZE (1 << 15)
#define HOST_PID UINT32_MAX
#define PATH_UNIT_BYTES 64

/* The path follows. */
struct stored_build_id {
	struct perf_event_header header;
	uint32_t pid;
	uint8_t build_id[20];
	uint8_t size;
	uint8_t padding[3];
};

_Static_assert(sizeof(struct stored_build_id) == 36, "the layout is perf's");

struct cursor perf_data_feature(const struct perf_data *data, unsigned feature)
{
	struct cursor file = mapped_file_cursor(&data->file);
	struct perf_data_section section;

	if (!perf_header_has_feature(&data->header, feature))
		return (struct cursor){.name = file.name, .failed = true};
	cursor_seek(&file, data->records.end);
	for (unsigned earlier = 0; earlier < feature; earlier++)
		if (perf_header_has_feature(&data->header, earlier))
			cursor_bytes(&file, sizeof(section));
	cursor_copy(&file, &section, sizeof(section));
	cursor_seek(&file, section.offset);
	return cursor_slice(&file, section.size);
}

const char *perf_data_kernel_release(const struct perf_data *data)
{
	struct cursor feature = perf_data_feature(data, PERF_FEATURE_KERNEL_RELEASE);

	cursor_bytes(&feature, sizeof(uint32_t)); /* the length, with padding */
	return cursor_string(&feature);
}

uint64_t perf_data_wall_time_ns(const struct perf_data *data, uint64_t time_ns)
{
	struct cursor feature = perf_data_feature(data, PERF_FEATURE_CLOCK);
	uint32_t version = cursor_u32(&feature);

	cursor_bytes(&feature, sizeof(uint32_t)); /* which clock the records use */

	uint64_t start_wall_ns = cursor_u64(&feature), start_ns = cursor_u64(&feature);

	if (feature.failed || version != 1)
		return 0;
	return start_wall_ns + (MAX(time_ns, start_ns) - start_ns);
}

bool perf_build_ids_next(struct cursor *table, struct perf_build_id *entry)
{
	struct stored_build_id stored;

	while (cursor_copy(table, &stored, sizeof(stored))) {
		struct cursor path = cursor_slice(table, stored.header.size - sizeof(stored));
		size_t size =
			stored.header.misc & MISC_HAS_SIZE ? stored.size : sizeof(stored.build_id);

		entry->mode = stored.header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
		entry->identity = perf_identity_of_build_id(stored.build_id, size);
		entry->path = cursor_string(&path);
		if (path.failed)
			return false;
		if (stored.pid == HOST_PID)
			return true;
	}
	return false;
}

void perf_build_ids_add(struct buffer *table, const struct perf_build_id *entry)
{
	/* perf reads the padded path into PATH_MAX bytes. */
	size_t length = strnlen(entry->path, PATH_MAX - 1);
	size_t path_size = ALIGN_UP(length + 1, PATH_UNIT_BYTES);
	struct stored_build_id stored = {
		.header = {.misc = entry->mode | MISC_HAS_SIZE, .size = sizeof(stored) + path_size},
		.pid = HOST_PID,
		.size = entry->identity.bytes[0],
	};

	memcpy(stored.build_id, entry->identity.bytes + sizeof(uint32_t), sizeof(stored.build_id));
	buffer_bytes(table, &stored, sizeof(stored));
	buffer_bytes(table, entry->path, length);
	buffer_zeros(table, path_size - length);
}
