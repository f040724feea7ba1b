/* Naming files in `cover`'s messages. */
#pragma once

#include <limits.h>
#include <stddef.h>

/* Stands for any number of files by the first in the alphabet. Starts zeroed. */
struct example {
	const char *path;
	size_t count;
	char text[PATH_MAX];
};

/* `path` must outlive the example. */
void example_add(struct example *example, const char *path);
/* Such as "src/a.c" or "src/a.c (and 2 more)". It lives as long as the example. */
const char *example_text(struct example *example);

/* The part of the absolute `path` below the working directory; "." for that; or else all of it. */
const char *wording_short_path(const char *path);
