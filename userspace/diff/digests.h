/*
 * A version of a source, as one number for each line. That is enough to tell which version a run
 * was of, and which line of one version became which line of another.
 *
 * A line's digest is 24 bits of the CRC-32 of its visible ASCII characters. So white space, line
 * endings, a byte order mark and the file's encoding make no difference.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SOURCE_MAX_BYTES (1U << 30)

/* Start it zeroed. */
struct digests {
	uint32_t *items;
	size_t count, capacity;
};

void digests_deinit(struct digests *digests);

uint32_t digest_of_line(const char *text, size_t size);
/* These append to `digests`, and return 0 or a negative errno. */
int digests_add(struct digests *digests, uint32_t digest);
int digests_add_text(struct digests *digests, const char *text, size_t size);
int digests_add_file(struct digests *digests, const char *path);

/* Four characters of Base64 for each digest, to free(); or NULL when out of memory. */
char *digests_encode(const struct digests *digests);
/* Appends what digests_encode() gave. 0 or -ENOMEM; damaged text gives other digests. */
int digests_decode(struct digests *digests, const char *text);
