/*
 * What `profkeep perf` does between `perf record` and `perf inject`. The input is a recording, and
 * then a jitdump, which is known by its magic number.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/temp_dir.h"
#include "base/text.h"
#include "jit/files/dump_reader.h"
#include "jit/recording.h"

#define MAX_DUMPS 4

static struct temp_dir scratch;
static char *store_path;

static void remove_scratch(void)
{
	temp_dir_deinit(&scratch);
}

int LLVMFuzzerInitialize(int *argc _unused_, char ***argv _unused_)
{
	struct error error;

	/* Each input writes and renames files, which is several times faster in memory. */
	if (access("/dev/shm", W_OK) == 0)
		setenv("TMPDIR", "/dev/shm", false);
	if (temp_dir_init(&scratch, &error) < 0)
		abort();
	sigprocmask(SIG_SETMASK, &scratch.earlier_mask, NULL);
	store_path = text_format("%s/store", scratch.path);
	atexit(remove_scratch);
	return 0;
}

/*
 * The store reads and removes the files that the recording names. So each name is replaced by that
 * of a file in the scratch directory, which holds the input's jitdump.
 */
static void supply_dumps(struct store *store, const uint8_t *dump, size_t size)
{
	while (store->count > MAX_DUMPS)
		free(store->dumps[--store->count].source);
	for (size_t i = 0; i < store->count; i++) {
		char **source = &store->dumps[i].source;
		char *path = text_format("%s/jit-%u.dump", scratch.path, dump_path_pid(*source));

		if (file_replace(AT_FDCWD, path, dump, size) < 0)
			abort();
		free(*source);
		*source = path;
	}
}

/* The edited recording must read back, with a marker for each stored jitdump and no other. */
static void check_result(const struct recording *edited, const struct buffer *tail)
{
	_cleanup_(buffer_deinit) struct buffer file = {0};
	_cleanup_(dump_store_deinit) struct store found = {0};
	struct error error;
	size_t count = 0;

	buffer_bytes(&file, edited->bytes, edited->records.end);
	buffer_bytes(&file, tail->data, tail->size);

	struct recording result = {
		.name = "result", .bytes = file.data, .size = file.size, .store = &found};

	if (recording_scan(&result, &error) < 0)
		abort();
	for (size_t i = 0; i < edited->store->count; i++) {
		const char *path = edited->store->dumps[i].path;

		if (path &&
		    (count == found.count || strcmp(found.dumps[count++].source, path) != 0))
			abort();
	}
	if (count != found.count)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *dump = memmem(data, size, &(uint32_t){JITDUMP_MAGIC}, sizeof(uint32_t));
	size_t recording_size = dump ? (size_t)(dump - data) : size;
	_cleanup_free_ uint8_t *bytes = memcpy(malloc(recording_size), data, recording_size);
	_cleanup_(buffer_deinit) struct buffer tail = {0};
	_cleanup_(dump_store_deinit) struct store store = {0};
	struct recording recording = {
		.name = "input", .bytes = bytes, .size = recording_size, .store = &store};
	struct error error;

	if (dump_store_init(&store, store_path, &error) < 0)
		abort();
	if (recording_scan(&recording, &error) < 0)
		return 0;
	supply_dumps(&store, data + recording_size, size - recording_size);
	if (dump_store_gather(&store, &error) < 0)
		abort();
	if (recording_edit(&recording, &tail, &error) == 0)
		check_result(&recording, &tail);
	for (size_t i = 0; i < store.count; i++)
		unlink(store.dumps[i].source);
	return 0;
}
