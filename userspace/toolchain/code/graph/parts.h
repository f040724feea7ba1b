/*
 * GCC moves a function's unlikely blocks into a "cold part", which has an unwind record of its own
 * and looks like another function. This finds both parts from either, without symbols.
 */
#pragma once

#include "toolchain/code/graph/image.h"

struct parts {
	const struct frame *hot;  /* has the entry */
	const struct frame *cold; /* or NULL */
};

/*
 * Finds the parts of the function that holds `address`, and decodes them into an empty `listing`.
 * 0, -ENOENT, -E2BIG, -EBADMSG or -ENOMEM.
 */
int parts_decode(struct image *image, uint64_t address, struct parts *parts,
		 struct listing *listing);
