#include "toolchain/code/graph/image.h"

#include <errno.h>

#include "toolchain/code/graph.h"
#include "toolchain/code/graph/arm64_decoder.h"
#include "toolchain/code/graph/callees.h"
#include "toolchain/code/graph/x86_decoder.h"

int image_create(const struct code *code, struct image **out)
{
	const struct elf_file *file = code->file;
	bool is_x86 = file->machine == (file->pointer_size == 8 ? EM_X86_64 : EM_386);

	if (!is_x86 && (file->machine != EM_AARCH64 || file->pointer_size != 8))
		return -ENOTSUP;

	_cleanup_(image_destroy_p) struct image *image = calloc(1, sizeof(*image));

	if (!image)
		return -ENOMEM;
	image->code = code;
	image->file = file;
	image->llvm_counters = elf_file_section(file, "__llvm_prf_cnts");

	int r = frames_list(file, &image->frames, &image->frame_count);

	if (r == 0 && is_x86)
		r = x86_decoder_create(file->pointer_size, &image->x86);
	if (r < 0)
		return r;
	image->callees = calloc(image->frame_count + 1, sizeof(*image->callees));
	if (!image->callees)
		return -ENOMEM;
	*out = TAKE_PTR(image);
	return 0;
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	x86_decoder_destroy(image->x86);
	free(image->frames);
	free(image->callees);
	free(image);
}

static int compare_with_frame(const void *key, const void *item)
{
	const struct frame *frame = item;
	uint64_t address = *(const uint64_t *)key;

	if (address < frame->function.start)
		return -1;
	return address >= frame->function.end;
}

const struct frame *image_frame_at(const struct image *image, uint64_t address)
{
	if (!image->frame_count)
		return NULL;
	return bsearch(&address, image->frames, image->frame_count, sizeof(*image->frames),
		       compare_with_frame);
}

int image_decode(struct image *image, struct function function, struct listing *listing)
{
	size_t size = function.end - function.start;
	struct error ignored;

	if (size > GRAPH_MAX_FUNCTION_BYTES)
		return -E2BIG;

	_cleanup_free_ uint8_t *bytes = malloc(size);
	int r;

	if (!bytes) {
		image->failed = true;
		return -ENOMEM;
	}
	if (elf_file_read(image->file, function.start, bytes, size, &ignored) < 0)
		return -EBADMSG;
	if (image->x86)
		r = x86_decode(image, bytes, size, function.start, listing);
	else
		r = arm64_decode(bytes, size, function.start, listing);
	if (listing->failed) {
		image->failed = true;
		return -ENOMEM;
	}
	return r;
}

bool image_is_variable(const struct image *image, uint64_t address)
{
	if (!code_is_writable(image->code, address))
		return false;

	/* The dynamic linker writes these, before the program starts. */
	const Elf64_Phdr *relro = elf_file_segment_of_type(image->file, PT_GNU_RELRO);

	return !relro || address - relro->p_vaddr >= relro->p_memsz;
}

bool image_is_constant(const struct image *image, uint64_t address)
{
	/* A small number is no address, though a file's own addresses may begin at 0. */
	return address >= sizeof(Elf64_Ehdr) + image->file->segment_count * sizeof(Elf32_Phdr) &&
	       elf_file_segment(image->file, address, 1) && !image_is_variable(image, address);
}

bool image_is_llvm_counter(const struct image *image, uint64_t address)
{
	return image->llvm_counters &&
	       address - image->llvm_counters->address < image->llvm_counters->size;
}

const struct relocation *image_relocation_at(const struct image *image, uint64_t place)
{
	return links_at(image->code, place);
}

static const struct image_page *page_with(struct image *image, uint64_t address, size_t size)
{
	struct image_page *page = &image->pages[address / IMAGE_PAGE_BYTES % IMAGE_PAGES];
	struct error ignored;

	if (page->size >= size && address - page->address <= page->size - size)
		return page;

	const Elf64_Phdr *segment = elf_file_segment(image->file, address, size);

	if (!segment)
		return NULL;
	page->address = MAX(ALIGN_DOWN(address, IMAGE_PAGE_BYTES), segment->p_vaddr);
	page->size = MIN(sizeof(page->data), segment->p_memsz - (page->address - segment->p_vaddr));
	if (elf_file_read(image->file, page->address, page->data, page->size, &ignored) < 0) {
		page->size = 0;
		image->failed = true;
		return NULL;
	}
	return page;
}

bool image_read(struct image *image, uint64_t address, size_t size, uint64_t *out)
{
	const struct relocation *relocation = image_relocation_at(image, address);

	*out = 0;
	if (relocation) {
		*out = relocation->value;
		return size == image->file->pointer_size && relocation->value;
	}

	const struct image_page *page = page_with(image, address, size);

	if (page)
		memcpy(out, page->data + (address - page->address), size);
	return page;
}
