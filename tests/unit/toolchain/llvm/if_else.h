/* The coverage mapping of `{ if (x) A; else B; }`: counter 0 is the entry, and counter 1 is A. */
#pragma once

#include <stdint.h>

/* clang-format off */
static const uint8_t IF_ELSE[] = {
	1, 3,			/* one file, the translation unit's fourth */
	1, 1, 5,		/* one expression, of the two counters */
	5,			/* regions: */
	1, 10, 1, 6, 2,		/* the body, on lines 10 to 16 */
	0x20, 5, 2, 1, 6, 0, 7,	/* the branch */
	5, 1, 3, 0, 5,		/* A */
	2, 0, 5, 2, 0x83, 0x80, 0x80, 0x80, 8, /* a gap */
	2, 2, 3, 0, 5,		/* B, the difference */
};
/* clang-format on */
