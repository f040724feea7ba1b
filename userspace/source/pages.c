#include "source/pages.h"

#include <errno.h>

#include "base/file.h"

/* Small enough to stay in the cache between the copy and the scan. */
#define STEP_BYTES (128 << 10)

int pages_read(int fd, uint64_t offset, struct section section, struct snapshot *out)
{
	static uint64_t step[STEP_BYTES / 8] __attribute__((aligned(64)));
	int r = 0;

	for (uint64_t done = 0; r == 0 && done < section.size; done += sizeof(step)) {
		size_t size = MIN(section.size - done, sizeof(step));

		r = file_read_at(fd, step, size, offset + done);
		if (r == 0)
			r = snapshot_append_memory(out, section.address + done, step, size,
						   section.fill);
	}
	return r;
}
