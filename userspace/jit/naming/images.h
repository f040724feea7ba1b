/*
 * Shares out the sampled functions among images, the ELF files from which perf reads them.
 *
 * An image is laid out like a library that was loaded where the functions are: each lies at its
 * true distance from the others, and the bytes between are a hole in the file. perf's unwinders
 * need that. So functions that are far apart, or that had one address in turn, go to different
 * images.
 *
 * libunwind reads an image's unwind table through a mapping, which hides whatever else perf knew of
 * those addresses. So the table is given addresses that no sample and no real file has.
 *
 *     [headers][f]   [g]      [h]  (a library)  [table]
 *     ^ base
 */
#pragma once

#include "jit/naming/functions.h"

struct image {
	uint32_t pid;
	bool has_code; /* a perf map has none */
	struct code_function **functions;
	size_t count;
	size_t capacity;
	uint64_t base; /* the address of the file's first byte */
	uint64_t end;  /* of the last function */
	/* 0 if the table has no place, or the recording has no stacks to unwind. */
	uint64_t table_address;
	uint64_t table_size;
	uint64_t table_offset;
	char *path;
	struct perf_file_identity identity;
	struct image *next;
};

/*
 * Writes the used functions to images in `directory`, and sets `image` in each. `*images` starts as
 * NULL. Call images_destroy() after a failure too.
 */
int images_create(struct functions *functions, const struct overview *overview,
		  const char *directory, struct image **images, struct error *error);
/* With `removes_files`, for images that no recording refers to. */
void images_destroy(struct image *images, bool removes_files);
