/* The layout is in Linux's tools/perf/Documentation/perf.data-file-format.txt. */
#include "jit/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "jit/dump_reader.h"
#include "jit/perf_event.h"

#define RECORD_AUXTRACE 71 /* followed by data that its size does not count */
#define MAX_FORK_DEPTH 64

struct section {
	uint64_t offset;
	uint64_t size;
};

struct file_header {
	char magic[8];
	uint64_t size;
	uint64_t attribute_size;
	struct section attributes;
	struct section data; /* followed by a section for each feature */
	struct section event_types;
	uint64_t features[4];
};

struct recording {
	uint8_t *bytes;
	size_t size;
	struct file_header header;
	struct cursor data;
	struct cursor sample_ids; /* what ends one of its mapping records */
	struct dump_store *store;
};

static int for_each_record(struct recording *recording,
			   int (*visit)(struct recording *, uint32_t type, struct cursor *body),
			   struct error *error)
{
	struct cursor data = recording->data;

	while (cursor_left(&data)) {
		struct perf_event_header header;

		cursor_copy(&data, &header, sizeof(header));

		struct cursor body = cursor_slice(&data, header.size - sizeof(header));

		if (header.type == RECORD_AUXTRACE)
			cursor_bytes(&data, cursor_u64(&body));
		else if (!data.failed && visit(recording, header.type, &body) < 0)
			return error_no_memory(error);
	}
	return cursor_check(&data, error);
}

static int survey(struct recording *recording, uint32_t type, struct cursor *body)
{
	struct perf_mapping mapping;
	struct perf_task task;

	if (type == PERF_RECORD_FORK && cursor_copy(body, &task, sizeof(task)))
		return forks_add(&recording->store->forks, &task);
	if (type != PERF_RECORD_MMAP2)
		return 0;
	cursor_copy(body, &mapping, sizeof(mapping));

	size_t path_offset = body->offset;
	const char *path = cursor_string(body);

	cursor_bytes(body, -(body->offset - path_offset) % 8);
	if (body->failed)
		return 0;
	if (!recording->sample_ids.data)
		recording->sample_ids = *body;
	if (!dump_path_pid(path) || path[0] != '/')
		return 0;

	int r = dump_store_expect(recording->store, path, mapping.pid);

	/* Under any other name it is no marker. */
	recording->bytes[path_offset + strlen(path) - 1] = '_';
	return r;
}

static bool holds_jit_code(const struct dump_store *store, const struct perf_mapping *mapping)
{
	uint32_t pid = mapping->pid;

	for (int depth = 0; pid && depth < MAX_FORK_DEPTH; depth++) {
		if (dump_store_has_code(store, pid, mapping->address,
					mapping->address + mapping->size))
			return true;
		pid = forks_parent(&store->forks, pid);
	}
	return false;
}

static bool is_arena(const char *path)
{
	return text_starts_with(path, "//anon") || text_starts_with(path, "[anon") ||
	       text_starts_with(path, "[heap]") || text_starts_with(path, "/dev/") ||
	       text_ends_with(path, " (deleted)");
}

static int move_arena_away(struct recording *recording, uint32_t type, struct cursor *body)
{
	size_t offset = body->offset;
	struct perf_mapping mapping;

	if (type == PERF_RECORD_MMAP2 && cursor_copy(body, &mapping, sizeof(mapping)) &&
	    is_arena(cursor_string(body)) && holds_jit_code(recording->store, &mapping)) {
		mapping.address = 0;
		mapping.size = 1;
		memcpy(recording->bytes + offset, &mapping, sizeof(mapping));
	}
	return 0;
}

static void put_marker(const struct recording *recording, const char *path, struct buffer *out)
{
	struct cursor ids = recording->sample_ids;
	struct perf_mapping mapping = {
		.pid = getpid(),
		.tid = getpid(),
		.size = 1,
		.protection = PROT_READ | PROT_EXEC,
	};
	size_t path_size = strlen(path) + 1, ids_size = cursor_left(&ids);
	struct perf_event_header header = {
		.type = PERF_RECORD_MMAP2,
		.misc = PERF_RECORD_MISC_USER,
		.size = sizeof(header) + sizeof(mapping) + ALIGN_UP(path_size, 8) + ids_size,
	};

	buffer_bytes(out, &header, sizeof(header));
	buffer_bytes(out, &mapping, sizeof(mapping));
	buffer_bytes(out, path, path_size);
	buffer_zeros(out, -path_size % 8);
	buffer_bytes(out, cursor_bytes(&ids, ids_size), ids_size);
}

/* They go after the last record, which moves only the features. */
static int append_markers(struct recording *recording, int fd, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer tail = {0};
	struct cursor rest = cursor_make(recording->data.name, recording->bytes, recording->size);
	struct file_header *header = &recording->header;

	for (size_t i = 0; recording->sample_ids.data && i < recording->store->count; i++)
		if (recording->store->dumps[i].path)
			put_marker(recording, recording->store->dumps[i].path, &tail);

	size_t added = tail.size;

	cursor_seek(&rest, recording->data.end);
	for (size_t word = 0; word < ARRAY_SIZE(header->features); word++) {
		for (int left = __builtin_popcountll(header->features[word]); left; left--) {
			buffer_uint(&tail, cursor_u64(&rest) + added, 8);
			buffer_uint(&tail, cursor_u64(&rest), 8);
		}
	}
	if (rest.failed)
		return cursor_check(&rest, error);
	buffer_bytes(&tail, rest.data + rest.offset, cursor_left(&rest));
	if (tail.failed)
		return error_no_memory(error);
	header->data.size += added;
	memcpy(recording->bytes, header, sizeof(*header));

	int r = lseek(fd, recording->data.end, SEEK_SET) < 0 ? -errno
							     : file_write(fd, tail.data, tail.size);

	return r < 0 ? error_system(error, r, "cannot write %s", rest.name) : 0;
}

static int edit(struct recording *recording, const char *path, int fd, struct error *error)
{
	struct cursor file = cursor_make(path, recording->bytes, recording->size);
	struct file_header *header = &recording->header;

	cursor_copy(&file, header, sizeof(*header));
	if (memcmp(header->magic, "PERFILE2", sizeof(header->magic)) != 0 || !header->data.size)
		return error_set(error, -EBADMSG, "%s is not a finished recording", path);
	cursor_seek(&file, header->data.offset);
	recording->data = cursor_slice(&file, header->data.size);

	return for_each_record(recording, survey, error) ?: dump_store_gather(recording->store, error)
?: for_each_record(recording, move_arena_away, error) ?: append_markers(recording, fd, error);
}

int recording_prepare(const char *path, struct dump_store *store, struct error *error)
{
	_cleanup_close_ int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	struct recording recording = {.store = store};
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(error, -errno, "cannot open %s", path);
	recording.size = status.st_size;
	recording.bytes = mmap(NULL, recording.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (recording.bytes == MAP_FAILED)
		return error_system(error, -errno, "cannot map %s", path);

	int r = edit(&recording, path, fd, error);

	munmap(recording.bytes, recording.size);
	return r;
}
