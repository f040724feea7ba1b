/* A file as the graphs of its functions see it, with caches that they all share. */
#pragma once

#include "toolchain/code/frames.h"
#include "toolchain/code/graph/listing.h"
#include "toolchain/code/links.h"

#define IMAGE_PAGE_BYTES 1024
#define IMAGE_PAGES 64
#define IMAGE_STUBS 512

struct image_page {
	uint64_t address;
	size_t size;
	uint8_t data[IMAGE_PAGE_BYTES + sizeof(uint64_t)];
};

/* A stub of the procedure linkage table, and the pointer that it jumps through, or 0. */
struct image_stub {
	uint64_t address, slot;
};

struct image {
	const struct code *code;
	const struct elf_file *file;
	struct frame *frames; /* by rising address */
	size_t frame_count;
	struct callee *callees; /* one for each frame; see callees.h */
	const struct elf_section *llvm_counters;
	struct x86_decoder *x86;
	bool failed; /* a read or an allocation failed while the current graph was made */
	struct image_page pages[IMAGE_PAGES];
	struct image_stub stubs[IMAGE_STUBS];
};

/* 0, -ENOTSUP for another machine, or -ENOMEM. */
int image_create(const struct code *code, struct image **out);
void image_destroy(struct image *image);
DEFINE_CLEANUP(struct image *, image_destroy)

/* The record of the function that holds an address, or NULL. */
const struct frame *image_frame_at(const struct image *image, uint64_t address);
/* Appends a function's instructions. 0, -E2BIG, -EBADMSG or -ENOMEM. */
int image_decode(struct image *image, struct function function, struct listing *listing);

/* Whether the program can change the memory at an address. */
bool image_is_variable(const struct image *image, uint64_t address);
/* Whether the file has an address, and it holds the same from the program's start on. */
bool image_is_constant(const struct image *image, uint64_t address);
bool image_is_llvm_counter(const struct image *image, uint64_t address);

const struct relocation *image_relocation_at(const struct image *image, uint64_t place);
/* Reads a number of 1 to 8 bytes, as relocated. False if it is absent, or points to an import. */
bool image_read(struct image *image, uint64_t address, size_t size, uint64_t *out);
