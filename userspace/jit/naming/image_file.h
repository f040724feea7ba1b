/* Writes one image (images.h) as an ELF file, with symbols, code, lines and an unwind table. */
#pragma once

#include "jit/naming/images.h"

#define IMAGE_ALIGNMENT 16
/* The room before the first function. */
#define IMAGE_HEADER_BYTES 256

/* Start it zeroed, with `image` set. */
struct image_file {
	struct image *image;
	/* Two for each function: its own, with what its twin adds; and that of the twin. */
	struct description *descriptions;
};

static inline struct description *image_file_description(const struct image_file *file,
							 size_t index)
{
	return &file->descriptions[2 * index];
}

void image_file_deinit(struct image_file *file);

/*
 * Reads the functions from their sources. Sets `table_size` in the image, and `has_frame` and
 * `line_edges` in each function. 0 or -ENOMEM.
 */
int image_file_describe(struct image_file *file);
/* Call this once the table has its address. Sets `table_offset` and `identity`. 0 or an errno. */
int image_file_write(struct image_file *file);
