/* An input as a file that the agent has collected. */
#pragma once

#include <sys/mman.h>

#include "base/file.h"
#include "collect/catalog.h"

/* Start it zeroed. */
struct collected_file {
	int fd;
	struct findings findings;
	struct catalog catalog;
	struct binary *binary;
};

/* False unless the file has a module. */
static inline bool collected_file_init(struct collected_file *file, const void *data, size_t size)
{
	file->fd = memfd_create("input", 0);
	file->catalog = (struct catalog){.findings = &file->findings, .mend = true, .dir_fd = -1};
	if (file_write(file->fd, data, size) < 0)
		return false;
	file->binary = catalog_read(&file->catalog, file->fd);
	if (!file->binary || !binary_is_instrumented(file->binary))
		return false;
	code_cache_hold(&file->catalog.code, file->binary, file->fd, file->fd);
	return true;
}

static inline void collected_file_deinit(struct collected_file *file)
{
	catalog_deinit(&file->catalog);
	findings_deinit(&file->findings);
	close(file->fd);
}
