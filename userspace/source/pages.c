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

int pages_read_sparse(int fd, uint64_t offset, struct section section, struct snapshot *out)
{
	uint64_t end = offset + section.size;
	int r = 0;

	/* A hole reads as zeros, which must be recorded when the initial value is not zero. */
	if (section.fill || section.size <= STEP_BYTES / 4)
		return pages_read(fd, offset, section, out);
	for (uint64_t at = offset; r == 0 && at < end;) {
		off_t data = lseek(fd, at, SEEK_DATA);
		off_t hole = data < 0 ? data : lseek(fd, data, SEEK_HOLE);

		if (hole < 0)
			return errno == ENXIO ? 0 : -errno;
		if ((uint64_t)data >= end)
			break;
		at = MIN((uint64_t)hole, end);
		r = pages_read(fd, data,
			       (struct section){section.address + (data - offset), at - data, 0},
			       out);
	}
	return r;
}
