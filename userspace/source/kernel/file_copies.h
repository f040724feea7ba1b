/*
 * Putting together the copy that BPF sends of a new file; bpf/new_files.h says why it does.
 *
 * A copy is kept only of a file that is fresh, or that the agent could not read itself. It lacks
 * the pages that were not in the page cache, such as the holes that a linker leaves between
 * segments. So it is used only if it has all of the file's headers and sections.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "bpf/records.h"

struct file_copy {
	uint32_t stream;
	struct file_record *file; /* the record that began the copy */
	int fd;			  /* a memfd */
	uint8_t *has_chunk;	  /* a flag for each chunk of the file */
	UT_hash_handle hh;
};

/* The copies that are under way, at most one for each stream. Start it zeroed. */
struct file_copies {
	struct file_copy *by_stream;
};

void file_copies_deinit(struct file_copies *copies);

/* Keeps the chunks that follow this record. Returns 0 or a negative errno. */
int file_copies_begin(struct file_copies *copies, const struct file_record *record);
void file_copies_add(struct file_copies *copies, const struct file_chunk_record *record);
/* Removes the stream's copy, for the caller to destroy. NULL when it has none. */
struct file_copy *file_copies_take(struct file_copies *copies, uint32_t stream);

void file_copy_destroy(struct file_copy *copy);
DEFINE_CLEANUP(struct file_copy *, file_copy_destroy)

/* Returns whether `copy->fd` can stand in for the file, and the run's user may read that file. */
bool file_copy_finish(struct file_copy *copy, const struct file_end_record *end);
