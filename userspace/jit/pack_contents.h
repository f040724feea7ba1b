/* Finds the files that a recording needs, wherever they are by now, and fills a pack with them. */
#pragma once

#include "base/error.h"

/*
 * Writes the pack into the working directory, which must be empty. `input` is an absolute path, and
 * `scratch` a directory for drafts. Returns as pack_create() does.
 */
int pack_contents_write(const char *input, const char *scratch, struct error *error);
