/*
 * The members of a static library or an rlib, as GNU ar and llvm-ar write them on Linux. libelf
 * cannot read a thin archive, which has only the paths of its members.
 */
#pragma once

#include <limits.h>

#include "base/cursor.h"

struct archive {
	struct cursor cursor;
	struct cursor long_names; /* the member "//" */
	bool is_thin;
};

struct archive_member {
	char name[PATH_MAX]; /* in a thin archive, a path from the archive's folder */
	const uint8_t *data; /* NULL in a thin archive */
	size_t size;
};

/* False if the bytes are no archive. `path` is for messages. */
bool archive_init(struct archive *archive, const char *path, const void *data, size_t size);
/* Returns 1 with the next member, 0 at the end, or -EBADMSG. Tables of symbols are passed over. */
int archive_next(struct archive *archive, struct archive_member *member, struct error *error);
