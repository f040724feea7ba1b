/*
 * Finds gdb's hook in the files that processes map. The hook is __jit_debug_register_code, an empty
 * function that a JIT calls after each change to __jit_debug_descriptor, its list of objects.
 */
#pragma once

#include "base/hash.h"
#include "collect/identity.h"
#include "source/process/tree_events.h"

/* What is known of one file, so that it need not be read for each process. */
struct hook_file {
	struct hook_file_key {
		struct identity_key content;
		/*
		 * Usually 0. A file that has only just changed could change again and keep the same
		 * `content` key. Its key therefore includes the event's time, so that later events
		 * read the file afresh.
		 */
		uint64_t fresh_at_ns;
	} key;
	int fd;			     /* -1 if the file has no hook */
	uint64_t hook_offset;	     /* of __jit_debug_register_code, in the file */
	int32_t descriptor_distance; /* from the hook to __jit_debug_descriptor, in memory */
	UT_hash_handle hh;
};

/*
 * Returns the file that a TREE_MAP event mapped, if the mapping holds a hook; otherwise NULL.
 * `files` is a cache that starts as NULL, and owns the results until hook_files_clear().
 */
const struct hook_file *hook_files_find(struct hook_file **files, const struct tree_event *event);
void hook_files_clear(struct hook_file **files);

/* Fills in `hook_offset` and `descriptor_distance` from an ELF file. False if it has no hook. */
bool hook_file_locate(int fd, const char *path, struct hook_file *file);

/* Whether the two are the same hook in the same inode, perhaps read at different times. */
bool hook_file_is_same(const struct hook_file *a, const struct hook_file *b);
