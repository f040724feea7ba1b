/* What the processes of a recording had mapped: programs, libraries, other files, plain memory. */
#pragma once

#include "base/hash.h"
#include "jit/files/perf_data.h"

enum file_content {
	CONTENT_UNKNOWN, /* it could not be read, or was never executable */
	CONTENT_PROGRAM, /* an ELF file or the kernel's own page, in which perf finds the names */
	CONTENT_OTHER,	 /* code in it can only be generated code */
};

struct recorded_file {
	enum file_content content;
	bool is_memory;	    /* anonymous memory, a memfd or a device, and no real file */
	bool is_executable; /* in some mapping */
	bool is_sampled;    /* a sample or one of its callers may be in it */
	uint64_t first_mapped_ns;
	/* What the finished recording says of the file. NULL stands for `path`; the file owns it.
	 */
	char *new_path;
	struct perf_file_identity new_identity;
	UT_hash_handle hh;
	/* The key. */
	struct perf_file_identity identity;
	char path[];
};

static inline bool recorded_file_may_be_program(const struct recorded_file *file)
{
	return !file->is_memory && file->content != CONTENT_OTHER;
}

/* Finds or adds the file of a mapping. `*files` starts as NULL. NULL when out of memory. */
struct recorded_file *recorded_files_add(struct recorded_file **files,
					 const struct perf_mapping_record *mapping);
void recorded_files_clear(struct recorded_file **files);
