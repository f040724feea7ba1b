/* An image's unwind table: the section .eh_frame, and after it the index .eh_frame_hdr. */
#pragma once

#include "jit/naming/image_file.h"

/* The table's address in the file's own terms. One that has no place is still of use to libdw. */
uint64_t image_table_distance(const struct image *image);

/* These three need the functions' descriptions. */
uint64_t image_table_size(const struct image_file *file);
void image_table_put_frames(struct jit_writer *out, const struct image_file *file);
void image_table_put_index(struct jit_writer *out, const struct image_file *file);

/* Whether perf knows of the whole table. `told` is that of a process's space (replay.h). */
bool image_table_is_mapped(const struct image *image, const struct range_table *told);
