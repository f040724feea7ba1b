/* The ELF file that this copy of the runtime is linked into. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "counters/protocol.h"

struct image_range {
	const void *start;
	const void *end;
};

struct image {
	int fd;
	/* What the loader added to the file's addresses. */
	uint64_t bias;
	struct protocol_file file;
	/* protocol_digest() of the build id in memory, or 0 if there is no build id. */
	uint32_t build_digest;
	uint64_t section_table; /* its offset in the file */
	unsigned section_count;
	uint64_t load_count;	 /* how many files the process has loaded so far */
	struct image_range code; /* holds all of its executable segments */
};

/* These two work on any loaded file, and give what `struct image` has. */
struct dl_phdr_info;
uint32_t profkeep_image_digest(const struct dl_phdr_info *module);
struct image_range profkeep_image_code(const struct dl_phdr_info *module);

/* Whether the file can never be unloaded. */
bool profkeep_image_is_permanent(void);

/*
 * Opens the file, and checks that its program headers match the loaded module. Returns 0 or a
 * negative errno. The caller closes `image->fd`, which is -1 on failure.
 */
int profkeep_image_open(struct image *image);

/*
 * Whether every section that reaches into `pages` lies within one of the `allowed` ranges. False
 * too if the file's section headers are missing or cannot be read.
 */
bool profkeep_image_holds_only(const struct image *image, struct image_range pages,
			       const struct image_range *allowed, size_t allowed_count);
