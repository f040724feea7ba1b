/*
 * All that `profkeep perf` does after `perf record`, but for finding the sources. The input is a
 * recording, and then a jitdump, which is known by its magic number. The jitdump's bytes also serve
 * as a perf map.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/temp_dir.h"
#include "base/text.h"
#include "jit/naming/naming.h"

static struct temp_dir scratch;

static void remove_scratch(void)
{
	temp_dir_deinit(&scratch);
}

int LLVMFuzzerInitialize(int *argc _unused_, char ***argv _unused_)
{
	struct error error;

	/* Each input writes files, which is several times faster in memory. */
	if (access("/dev/shm", W_OK) == 0)
		setenv("TMPDIR", "/dev/shm", false);
	if (temp_dir_init(&scratch, &error) < 0)
		abort();
	sigprocmask(SIG_SETMASK, &scratch.earlier_mask, NULL);
	atexit(remove_scratch);
	return 0;
}

/*
 * Gathering would read and remove the files that the recording names. In its place, the first few
 * sources get the input's jitdump.
 */
static void supply_sources(struct store *store, const char *path)
{
	int count = 0;

	for (struct code_source *source = store->sources; source && count++ < 4;
	     source = source->hh.next) {
		source->path = strdup(path);
		source->is_used = true;
	}
}

static size_t count_samples(const char *path)
{
	_cleanup_(perf_data_deinit) struct perf_data data = {0};
	struct perf_record record;
	struct error error;
	size_t count = 0;

	if (perf_data_init(&data, path, &error) < 0)
		abort();
	while (perf_data_next(&data, &data.records, &record))
		count += record.header.type == PERF_RECORD_SAMPLE;
	if (data.records.failed)
		abort();
	return count;
}

static void name_samples(const char *directory)
{
	_cleanup_free_ char *input = text_format("%s/input", directory);
	_cleanup_free_ char *source = text_format("%s/source", directory);
	_cleanup_free_ char *output = text_format("%s/output", directory);
	_cleanup_(store_deinit) struct store store = {.directory = strdup(directory)};
	_cleanup_(perf_data_deinit) struct perf_data data = {0};
	_cleanup_(overview_deinit) struct overview overview = {.data = &data};
	_cleanup_(functions_deinit) struct functions functions = {0};
	struct rewrite_options options = {.output = output};
	struct error error;

	if (perf_data_init(&data, input, &error) < 0 ||
	    overview_read_records(&overview, &store, &error) < 0)
		return;
	supply_sources(&store, source);
	if (naming_find_functions(&overview, &store, &functions, &error) < 0)
		abort();
	/* The result must read back, with every sample. */
	if (naming_write(&overview, &functions, directory, &options, &error) == 0 &&
	    count_samples(output) != count_samples(input))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *dump = memmem(data, size, &(uint32_t){JITDUMP_MAGIC}, sizeof(uint32_t));
	size_t recording_size = dump ? (size_t)(dump - data) : size;
	_cleanup_(temp_dir_deinit) struct temp_dir directory = {0};
	struct error error;

	if (temp_dir_init_in(&directory, scratch.path, &error) < 0 ||
	    file_create(directory.fd, "input", data, recording_size) < 0 ||
	    file_create(directory.fd, "source", data + recording_size, size - recording_size) < 0)
		abort();
	name_samples(directory.path);
	return 0;
}
