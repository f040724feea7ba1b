/* Which executable files have gdb's JIT interface, and where. Each file is read once. */
#pragma once

#include "base/hash.h"
#include "jit/perf_event.h"

struct hook_file {
	struct perf_file_id id;
	int fd;			     /* -1 if the file has no hook */
	uint64_t hook_offset;	     /* of __jit_debug_register_code, in the file */
	int32_t descriptor_distance; /* from there to __jit_debug_descriptor, in memory */
	UT_hash_handle hh;
};

/* The file behind a process's mapping, if the mapping holds a hook; or NULL. */
const struct hook_file *hook_files_find(struct hook_file **files,
					const struct perf_mapping *mapping, const char *path);
void hook_files_clear(struct hook_file **files);
