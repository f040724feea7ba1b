/* An ELF file as it would be in memory, for the many small reads of a walk through its code. */
#pragma once

#include "toolchain/elf_file.h"

#define CLANG_IMAGE_WINDOWS 8

/* Set `file` and `error`, and zero the rest. */
struct clang_image {
	const struct elf_file *file;
	struct error *error;
	int failure; /* the negative errno of the first read that failed, or 0 */
	uint64_t loaded_bytes;
	uint64_t use_count;
	struct clang_window {
		uint64_t address;
		uint64_t last_use;
		struct buffer bytes;
	} windows[CLANG_IMAGE_WINDOWS];
};

void clang_image_deinit(struct clang_image *image);
/* A walk_reader (see runtime/gcov/clang/walk.h), whose context is a struct clang_image. */
bool clang_image_read(void *context, uint64_t address, size_t size, uint64_t *value);
