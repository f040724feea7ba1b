#include "jit/naming/image_table.h"

uint64_t image_table_distance(const struct image *image)
{
	uint64_t address = image->table_address ? image->table_address : image->end;

	return ALIGN_UP(address - image->base, IMAGE_ALIGNMENT);
}

/* Writes .eh_frame. If `index` is given, it gets each function's pair of offsets from that end. */
static void put_entries(struct jit_writer *out, const struct image_file *file,
			struct jit_writer *index, uint64_t frames_size)
{
	uint64_t distance = image_table_distance(file->image);

	for (size_t i = 0; i < file->image->count; i++) {
		const struct description *next = image_file_description(file, i);
		uint64_t entry = out->size;

		entry += jit_frame_put_relative(out, &next->frame,
						distance + entry - next->function.address,
						next->function.size);
		if (index) {
			jit_put_uint(index, next->function.address - distance - frames_size, 4);
			jit_put_uint(index, entry - frames_size, 4);
		}
	}
	jit_put_uint(out, 0, 8);
}

void image_table_put_frames(struct jit_writer *out, const struct image_file *file)
{
	put_entries(out, file, NULL, 0);
}

void image_table_put_index(struct jit_writer *out, const struct image_file *file)
{
	struct jit_writer frames = {0};

	image_table_put_frames(&frames, file);
	jit_frame_put_header(out, frames.size, file->image->count);
	put_entries(&(struct jit_writer){0}, file, out, frames.size);
}

uint64_t image_table_size(const struct image_file *file)
{
	struct jit_writer frames = {0}, index = {0};

	image_table_put_frames(&frames, file);
	image_table_put_index(&index, file);
	/* libunwind reads whole words, and may read one past the end. */
	return ALIGN_UP(frames.size + index.size, 8) + 8;
}

bool image_table_is_mapped(const struct image *image, const struct range_table *told)
{
	uint64_t start = image->table_address, end = start + image->table_size;
	const struct range *range = range_table_overlap(told, start, end);

	return range && range->value == image && range->start == start && range->end == end;
}
