#include "jit/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "jit/dump_reader.h"
#include "jit/function_file.h"
#include "source/process/perf_records.h"

#define RECORD_AUXTRACE 71 /* followed by data that its size does not count */
#define MAX_FORK_DEPTH 64
/*
 * A limit on `sample_ids`, for which perf uses at most 48 bytes. Within the limit, a marker with
 * any path still fits the 16-bit size of a record.
 */
#define MAX_SAMPLE_IDS_BYTES 1024

/* `visit` returns 0 or a negative errno. */
static int for_each_record(struct recording *recording,
			   int (*visit)(struct recording *, uint32_t type, struct cursor *body),
			   struct error *error)
{
	struct cursor records = recording->records;

	while (cursor_left(&records)) {
		struct perf_event_header header;

		cursor_copy(&records, &header, sizeof(header));

		struct cursor body = cursor_slice(&records, header.size - sizeof(header));
		int r = 0;

		if (header.type == RECORD_AUXTRACE)
			cursor_bytes(&records, cursor_u64(&body));
		else if (!records.failed)
			r = visit(recording, header.type, &body);
		if (r < 0)
			return error_system(error, r, "cannot add JIT code to %s", recording->name);
	}
	return cursor_check(&records, error);
}

static int scan_record(struct recording *recording, uint32_t type, struct cursor *body)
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

	/* perf knows a marker by its name, so "jit-PID.dum_" is an ordinary mapping. */
	recording->bytes[path_offset + strlen(path) - 1] = '_';
	return r;
}

/* Fills in `header` and `records`. */
static int read_header(struct recording *recording, struct error *error)
{
	struct cursor file = cursor_make(recording->name, recording->bytes, recording->size);
	struct recording_header *header = &recording->header;

	cursor_copy(&file, header, sizeof(*header));
	if (memcmp(header->magic, "PERFILE2", sizeof(header->magic)) != 0 || !header->data.size)
		return error_set(error, -EBADMSG, "%s is not a finished recording",
				 recording->name);
	if (header->data.offset < sizeof(*header))
		return error_set(error, -EBADMSG, "the records of %s overlap its header",
				 recording->name);
	cursor_seek(&file, header->data.offset);
	recording->records = cursor_slice(&file, header->data.size);
	return 0;
}

int recording_scan(struct recording *recording, struct error *error)
{
	int r = read_header(recording, error);

	if (r < 0)
		return r;
	r = for_each_record(recording, scan_record, error);
	if (r < 0)
		return r;
	if (cursor_left(&recording->sample_ids) > MAX_SAMPLE_IDS_BYTES)
		return cursor_fail(&recording->sample_ids, error, "a mapping's record is too long");
	return 0;
}

/* Whether a jitdump has code in this mapping, for its process or for an ancestor. */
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

/* Whether the path is that of memory rather than of a real file: anonymous, a device or a memfd. */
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

/* perf ignores the exit of a thread that it does not know, and no thread has this id. */
static int hide_main_thread_exit(struct recording *recording, uint32_t type, struct cursor *body)
{
	size_t offset = body->offset;
	struct perf_task task;

	if (type == PERF_RECORD_EXIT && cursor_copy(body, &task, sizeof(task)) &&
	    task.tid == task.pid &&
	    dump_store_has_code(recording->store, task.pid, 0, UINT64_MAX)) {
		task.tid = INT32_MAX;
		memcpy(recording->bytes + offset, &task, sizeof(task));
	}
	return 0;
}

/* The marker claims that the agent mapped the jitdump, whose name has the agent's pid. */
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

/* Copies what follows the records, with each feature's offset raised by `shift`. */
static int put_features(const struct recording *recording, uint64_t shift, struct buffer *out,
			struct error *error)
{
	struct cursor rest = cursor_make(recording->name, recording->bytes, recording->size);
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(recording->header.features); i++)
		count += __builtin_popcountll(recording->header.features[i]);
	cursor_seek(&rest, recording->records.end);
	for (size_t i = 0; i < count; i++) {
		struct recording_section section;

		cursor_copy(&rest, &section, sizeof(section));
		section.offset += shift;
		buffer_bytes(out, &section, sizeof(section));
	}
	if (rest.failed)
		return cursor_check(&rest, error);
	buffer_bytes(out, rest.data + rest.offset, cursor_left(&rest));
	return out->failed ? error_no_memory(error) : 0;
}

int recording_edit(struct recording *recording, struct buffer *tail, struct error *error)
{
	const struct dump_store *store = recording->store;
	int r = for_each_record(recording, move_arena_away, error);

	if (r < 0)
		return r;
	r = for_each_record(recording, hide_main_thread_exit, error);
	if (r < 0)
		return r;
	/* The new markers go after the last record, where only the features have to make room. */
	for (size_t i = 0; recording->sample_ids.data && i < store->count; i++)
		if (store->dumps[i].path)
			put_marker(recording, store->dumps[i].path, tail);

	size_t marker_bytes = tail->size;

	r = put_features(recording, marker_bytes, tail, error);
	if (r < 0)
		return r;
	recording->header.data.size += marker_bytes;
	memcpy(recording->bytes, &recording->header, sizeof(recording->header));
	return 0;
}

/* `recording->bytes` is a shared mapping of `fd`. */
static int edit_file(struct recording *recording, int fd, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer tail = {0};
	int r = recording_scan(recording, error);

	if (r < 0)
		return r;
	r = dump_store_gather(recording->store, error);
	if (r < 0)
		return r;
	r = recording_edit(recording, &tail, error);
	if (r < 0)
		return r;
	if (lseek(fd, recording->records.end, SEEK_SET) < 0)
		r = -errno;
	else
		r = file_write(fd, tail.data, tail.size);
	return r < 0 ? error_system(error, r, "cannot write %s", recording->name) : 0;
}

/* `perf inject` calls a function's file "jitted-PID-INDEX.so", with the pid in the jitdump. */
static int return_to_owner(struct recording *recording, uint32_t type, struct cursor *body)
{
	static const char mark[] = "/jitted-";
	size_t offset = body->offset;
	struct perf_mapping mapping;

	if (type != PERF_RECORD_MMAP2 || !cursor_copy(body, &mapping, sizeof(mapping)) ||
	    mapping.pid != (uint32_t)getpid())
		return 0;

	const char *name = strrchr(cursor_string(body), '/');

	if (!name || !text_starts_with(name, mark))
		return 0;
	mapping.pid = strtoul(name + strlen(mark), NULL, 10);
	mapping.tid = mapping.pid;
	memcpy(recording->bytes + offset, &mapping, sizeof(mapping));
	return 0;
}

static int correct_file(struct recording *recording, int fd _unused_, struct error *error)
{
	int r = read_header(recording, error);

	return r < 0 ? r : for_each_record(recording, return_to_owner, error);
}

static int adapt_function(struct recording *recording, uint32_t type, struct cursor *body)
{
	size_t offset = body->offset;
	struct perf_mapping mapping;

	if (type != PERF_RECORD_MMAP2 || !cursor_copy(body, &mapping, sizeof(mapping)))
		return 0;

	const char *path = cursor_string(body), *store = recording->store->directory;

	if (!text_starts_with(path, store) || path[strlen(store)] != '/')
		return 0;

	int r = function_file_adapt(path, &mapping);

	memcpy(recording->bytes + offset, &mapping, sizeof(mapping));
	return r;
}

static int adapt_file(struct recording *recording, int fd _unused_, struct error *error)
{
	int r = read_header(recording, error);

	return r < 0 ? r : for_each_record(recording, adapt_function, error);
}

static int change_file(const char *path, struct dump_store *store,
		       int (*change)(struct recording *, int fd, struct error *),
		       struct error *error)
{
	_cleanup_close_ int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	struct recording recording = {.name = path, .store = store};
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(error, -errno, "cannot open %s", path);
	recording.size = status.st_size;
	recording.bytes = mmap(NULL, recording.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (recording.bytes == MAP_FAILED)
		return error_system(error, -errno, "cannot map %s", path);

	int r = change(&recording, fd, error);

	munmap(recording.bytes, recording.size);
	return r;
}

int recording_prepare(const char *path, struct dump_store *store, struct error *error)
{
	return change_file(path, store, edit_file, error);
}

int recording_correct_owners(const char *path, struct error *error)
{
	return change_file(path, NULL, correct_file, error);
}

int recording_adapt_to_libdw(const char *path, struct dump_store *store, struct error *error)
{
	return change_file(path, store, adapt_file, error);
}
