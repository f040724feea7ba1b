/* File names as text. Nothing here looks at the disk, where the files may no longer be. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * `path` as seen from `directory`, which may be NULL, with ".", ".." and doubled slashes worked
 * out. Returns a string to free(), or NULL.
 */
char *path_join(const char *directory, const char *path);
/* What follows the last slash, or all of `path`. */
const char *path_base_name(const char *path);
/* Whether `tail` is all of `path`, or its last components. Leading "./" and "../" are ignored. */
bool path_has_tail(const char *path, const char *tail);
/* Whether `path` is `folder`, or lies below it. Both are absolute, and have no "." or "..". */
bool path_is_within(const char *path, const char *folder);
/* `path` with `suffix`, such as ".o", in the place of its own. A string to free(), or NULL. */
char *path_with_suffix(const char *path, const char *suffix);
/* The length of the whole components in which two paths end alike, with the slashes between. */
size_t path_common_tail(const char *a, const char *b);
