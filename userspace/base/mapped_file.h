/* A whole regular file in memory. Writing to it changes only this process's copy. */
#pragma once

#include "base/cursor.h"

/* Start it zeroed. */
struct mapped_file {
	const char *path; /* borrowed */
	void *data;
	size_t size;
	size_t spent_bytes;
};

int mapped_file_init(struct mapped_file *file, const char *path, struct error *error);
void mapped_file_deinit(struct mapped_file *file);

static inline struct cursor mapped_file_cursor(const struct mapped_file *file)
{
	return cursor_make(file->path, file->data, file->size);
}

/*
 * Pages that have been read count as the process's memory. This gives them back, and undoes any
 * writes. Pointers into the file stay valid.
 */
void mapped_file_release(struct mapped_file *file);
/* Notes that `size` more bytes have been read, and releases the pages every few megabytes. */
void mapped_file_spend(struct mapped_file *file, size_t size);
