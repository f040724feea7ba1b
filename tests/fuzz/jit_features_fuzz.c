/*
 * What `profkeep pack` reads of a recording besides its samples: the features, and the kernel's
 * mappings. The input is a recording, and after the last NUL a text like /proc/kallsyms.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "jit/files/perf_features.h"
#include "jit/programs/recorded_kernel.h"

/* Each entry must read back as it was written. */
static void copy_build_ids(const struct perf_data *recording)
{
	struct cursor table = perf_data_feature(recording, PERF_FEATURE_BUILD_IDS);
	struct perf_build_id entry, again;

	while (perf_build_ids_next(&table, &entry)) {
		_cleanup_(buffer_deinit) struct buffer copy = {0};

		perf_build_ids_add(&copy, &entry);

		struct cursor written = cursor_make("copy", copy.data, copy.size);

		if (!perf_build_ids_next(&written, &again) || again.mode != entry.mode ||
		    memcmp(&again.identity, &entry.identity, sizeof(entry.identity)) != 0 ||
		    !text_starts_with(entry.path, again.path))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("recording", MFD_CLOEXEC);
	_cleanup_free_ char *path = text_format("/proc/self/fd/%d", fd);
	_cleanup_(perf_data_deinit) struct perf_data recording = {0};
	_cleanup_(buffer_deinit) struct buffer selected = {0};
	const uint8_t *last_nul = memrchr(data, 0, size);
	struct error error;

	if (!last_nul || file_write(fd, data, size) < 0 ||
	    perf_data_init(&recording, path, &error) < 0)
		return 0;

	_cleanup_free_ char *symbols =
		strndup((const char *)last_nul + 1, data + size - last_nul - 1);
	struct recorded_kernel kernel = recorded_kernel_read(&recording);

	copy_build_ids(&recording);
	perf_data_wall_time_ns(&recording, size);
	recorded_kernel_is_running(&kernel, &recording);
	recorded_kernel_select_symbols(&kernel, &recording, symbols, &selected);
	if (selected.size > strlen(symbols))
		abort();
	return 0;
}
