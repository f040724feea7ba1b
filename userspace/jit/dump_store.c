#include "jit/dump_store.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "jit/dump_moves.h"
#include "jit/dump_reader.h"
#include "jit/dump_repair.h"
#include "runtime/jit/dump.h"

/* For nftw(): removes only what an earlier run made, N/jit-PID.dump and N/jitted-PID-INDEX.so. */
static int remove_old(const char *path, const struct stat *status _unused_, int type,
		      struct FTW *place)
{
	if (type == FTW_DP && place->level == 1)
		rmdir(path);
	else if (type == FTW_F && place->level == 2 &&
		 (dump_path_pid(path) || text_starts_with(path + place->base, "jitted-")))
		unlink(path);
	return 0;
}

int dump_store_init(struct dump_store *store, const char *directory, struct error *error)
{
	struct stat status;

	*store = (struct dump_store){0};
	if ((mkdir(directory, 0700) < 0 && errno != EEXIST) || lstat(directory, &status) < 0)
		return error_system(error, -errno, "cannot create %s", directory);
	/* perf writes there with the agent's rights, and follows links. */
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
		return error_set(error, -EPERM,
				 "%s is not a directory of yours; remove it, or choose another -o",
				 directory);
	store->directory = realpath(directory, NULL);
	if (!store->directory)
		return error_system(error, -errno, "cannot resolve %s", directory);
	return 0;
}

void dump_store_deinit(struct dump_store *store)
{
	for (size_t i = 0; i < store->count; i++) {
		free(store->dumps[i].source);
		free(store->dumps[i].path);
	}
	if (store->directory)
		rmdir(store->directory);
	free(store->directory);
	free(store->dumps);
	free(store->ranges);
	forks_deinit(&store->forks);
}

int dump_store_expect(struct dump_store *store, const char *path, uint32_t writer_pid)
{
	if (ARRAY_RESERVE(store->dumps, store->capacity, store->count + 1) < 0)
		return -ENOMEM;
	store->dumps[store->count] = (struct stored_dump){strdup(path), writer_pid, NULL};
	if (!store->dumps[store->count].source)
		return -ENOMEM;
	store->count++;
	return 0;
}

/*
 * Corrects the pid and the time in a load or a move record, in place, and notes the range of its
 * code. perf maps `table_size` bytes of unwind table after the code.
 */
static int repair_code_record(struct dump_store *store, const struct stored_dump *dump,
			      struct dump_record *record, uint64_t table_size)
{
	struct cursor *body = &record->body;
	size_t start = body->offset;
	struct code_range range = {.pid = cursor_u32(body)};

	if (record->prefix.type == JITDUMP_LOAD)
		cursor_bytes(body, offsetof(struct jitdump_load, address) - sizeof(range.pid));
	else
		cursor_bytes(body, offsetof(struct jitdump_move, address) - sizeof(range.pid));
	range.start = cursor_u64(body);
	range.end = range.start + cursor_u64(body) + table_size;
	if (body->failed)
		return 0;
	/* A writer in a pid namespace knows itself by another number than the recording does. */
	if (range.pid != dump->writer_pid && range.pid == dump_path_pid(dump->source)) {
		const uint32_t pid_and_tid[] = {dump->writer_pid, dump->writer_pid};

		range.pid = dump->writer_pid;
		memcpy((uint8_t *)body->data + start, pid_and_tid, sizeof(pid_and_tid));
	}
	record->prefix.time_ns = forks_not_before(&store->forks, range.pid, record->prefix.time_ns);
	memcpy((uint8_t *)body->data + record->offset, &record->prefix, sizeof(record->prefix));
	if (ARRAY_RESERVE(store->ranges, store->range_capacity, store->range_count + 1) < 0)
		return -ENOMEM;
	store->ranges[store->range_count++] = range;
	return 0;
}

/* Repairs a jitdump in place, and leaves `records` after the last whole record. 0 or -ENOMEM. */
static int repair(struct dump_store *store, const struct stored_dump *dump, struct cursor *records)
{
	struct jitdump_unwinding unwinding = {0};
	struct dump_record record;
	int r = 0;

	dump_repair_lines(*records);
	while (!r && dump_read_record(records, &record)) {
		uint32_t type = record.prefix.type;

		if (type == JITDUMP_UNWINDING)
			cursor_copy(&record.body, &unwinding, sizeof(unwinding));
		else if (type == JITDUMP_LOAD || type == JITDUMP_MOVE)
			r = repair_code_record(store, dump, &record,
					       TAKE(unwinding.mapped_size, 0));
	}
	return r;
}

/* Deletes a jitdump, and its directory too if the JIT library made that. Modifies `path`. */
static void remove_source(char *path)
{
	unlink(path);

	char *directory = dirname(path);
	const char *name = strrchr(directory, '/');

	if (name && text_starts_with(name + 1, JIT_DUMP_DIRECTORY_PREFIX))
		rmdir(directory);
}

static int read_dump(const char *path, struct buffer *content, struct cursor *records,
		     struct error *error)
{
	struct jitdump_header header;
	int r = file_read(AT_FDCWD, path, JITDUMP_MAX_BYTES, content);

	if (r < 0)
		return error_system(error, r, "cannot read it");
	*records = cursor_make(path, content->data, content->size);
	r = dump_read_header(records, &header, error);
	if (!r && header.flags & JITDUMP_FLAG_ARCH_TIMESTAMP)
		return error_set(error, -ENOTSUP,
				 "its times are CPU cycles, not CLOCK_MONOTONIC's");
	return r;
}

/* Writes the header and `records`, with loads in place of moves. */
static int write_dump(const char *path, struct cursor records)
{
	_cleanup_(buffer_deinit) struct buffer content = {0};

	if (!dump_moves_exist(records))
		return file_replace(AT_FDCWD, path, records.data, records.end);
	buffer_bytes(&content, records.data, records.offset);

	int r = dump_moves_replace(records, &content);

	return r < 0 ? r : file_replace(AT_FDCWD, path, content.data, content.size);
}

/* Moves one jitdump into a numbered directory of its own, unless it has no records. */
static int gather(struct dump_store *store, struct stored_dump *dump, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer content = {0};
	_cleanup_free_ char *source = strdup(dump->source);
	_cleanup_free_ char *directory =
		text_format("%s/%td", store->directory, dump - store->dumps + 1);
	_cleanup_free_ char *path =
		directory ? text_format("%s/jit-%d.dump", directory, getpid()) : NULL;
	struct cursor records;

	if (!source || !path)
		return error_no_memory(error);
	if (read_dump(source, &content, &records, error) < 0) {
		log_message("leaving out %s: %s", source, error->text);
		return 0;
	}

	struct cursor rest = records;

	if (repair(store, dump, &rest) < 0)
		return error_no_memory(error);
	records.end = rest.offset;
	if (records.end > sizeof(struct jitdump_header)) {
		int r = file_make_directories(AT_FDCWD, directory);

		if (r == 0)
			r = write_dump(path, records);
		if (r < 0)
			return error_system(error, r, "cannot write %s", path);
		dump->path = TAKE_PTR(path);
	}
	remove_source(source);
	return 0;
}

static int compare_sources(const void *left, const void *right)
{
	return strcmp(((const struct stored_dump *)left)->source,
		      ((const struct stored_dump *)right)->source);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return COMPARE(a->start, b->start);
}

/* Sorts the ranges and joins the overlapping ones, so that they can be searched. */
static void merge_ranges(struct dump_store *store)
{
	struct code_range *last = store->ranges, *end = store->ranges + store->range_count;

	qsort(store->ranges, store->range_count, sizeof(*store->ranges), compare_ranges);
	for (struct code_range *next = last + 1; next < end; next++) {
		if (next->pid == last->pid && next->start <= last->end)
			last->end = MAX(last->end, next->end);
		else
			*++last = *next;
	}
	store->range_count = last + 1 - store->ranges;
}

int dump_store_gather(struct dump_store *store, struct error *error)
{
	forks_sort(&store->forks);
	nftw(store->directory, remove_old, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	if (store->count)
		qsort(store->dumps, store->count, sizeof(*store->dumps), compare_sources);
	for (size_t i = 0; i < store->count; i++) {
		struct stored_dump *dump = &store->dumps[i];

		/* A jitdump that was mapped twice has two markers. */
		if (i > 0 && !compare_sources(dump - 1, dump))
			continue;

		int r = gather(store, dump, error);

		if (r < 0)
			return r;
	}
	if (store->range_count)
		merge_ranges(store);
	return 0;
}

static int compare_for_overlap(const void *key, const void *item)
{
	const struct code_range *a = key, *b = item;

	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	if (a->end <= b->start)
		return -1;
	return a->start >= b->end;
}

bool dump_store_has_code(const struct dump_store *store, uint32_t pid, uint64_t start, uint64_t end)
{
	struct code_range key = {pid, start, end};

	return store->range_count && bsearch(&key, store->ranges, store->range_count,
					     sizeof(*store->ranges), compare_for_overlap);
}
