#include "toolchain/gcov/clang/image.h"

#include <errno.h>
#include <string.h>

#define WINDOW_BYTES 4096
/* The reads of one file may load it this many times over, plus a fixed amount for small files. */
#define MAX_PASSES 64
#define SPARE_BYTES (64 << 20)

void clang_image_deinit(struct clang_image *image)
{
	for (size_t i = 0; i < CLANG_IMAGE_WINDOWS; i++)
		buffer_deinit(&image->windows[i].bytes);
}

/*
 * A writable segment has pointers, and relocating any of it takes a pass over all relocations. So
 * such a segment is loaded whole.
 */
static int load(struct clang_image *image, struct clang_window *window, const Elf64_Phdr *segment,
		uint64_t address)
{
	bool is_writable = segment->p_flags & PF_W;
	uint64_t start = is_writable ? segment->p_vaddr : address;
	uint64_t size = segment->p_filesz - (start - segment->p_vaddr);

	if (!is_writable)
		size = MIN(size, WINDOW_BYTES);
	image->loaded_bytes += size;
	if (size > MIN(image->file->size, ELF_MAX_SECTION_BYTES) ||
	    image->loaded_bytes > MAX_PASSES * image->file->size + SPARE_BYTES)
		return error_set(image->error, -EFBIG, "%s takes too long to search for counters",
				 image->file->path);
	buffer_deinit(&window->bytes);
	window->address = start;

	uint8_t *data = buffer_zeros(&window->bytes, size);

	if (!data)
		return error_no_memory(image->error);

	int r = elf_file_read(image->file, start, data, size, image->error);

	if (r < 0 || !is_writable)
		return r;
	return elf_file_relocate(image->file, start, data, size, image->error);
}

static bool holds(const struct clang_window *window, uint64_t address, size_t size)
{
	return window->bytes.size >= size && address - window->address <= window->bytes.size - size;
}

/* The window that holds these bytes, or else the one to load them into. */
static struct clang_window *choose_window(struct clang_image *image, uint64_t address, size_t size)
{
	struct clang_window *oldest = image->windows;

	for (size_t i = 0; i < CLANG_IMAGE_WINDOWS; i++) {
		struct clang_window *window = &image->windows[i];

		if (holds(window, address, size))
			return window;
		/* A whole segment is dear to load, so it stays as long as any other can go. */
		bool is_dear = window->bytes.size > WINDOW_BYTES;
		bool is_oldest_dear = oldest->bytes.size > WINDOW_BYTES;

		if (is_dear == is_oldest_dear ? window->last_use < oldest->last_use
					      : is_oldest_dear)
			oldest = window;
	}
	return oldest;
}

bool clang_image_read(void *context, uint64_t address, size_t size, uint64_t *value)
{
	struct clang_image *image = context;
	struct clang_window *window = choose_window(image, address, size);

	*value = 0;
	if (image->failure < 0)
		return false;
	if (!holds(window, address, size)) {
		const Elf64_Phdr *segment = elf_file_segment(image->file, address, size);

		if (!segment)
			return false;
		/* What the file does not hold begins as zeros. */
		if (address - segment->p_vaddr + size > segment->p_filesz)
			return address - segment->p_vaddr >= segment->p_filesz;
		image->failure = load(image, window, segment, address);
		if (image->failure < 0)
			return false;
	}
	window->last_use = ++image->use_count;
	memcpy(value, window->bytes.data + (address - window->address), size);
	return true;
}
