/*
 * `profkeep pack`: copies a recording and all that its samples need into a pack, which plain perf
 * reads on any machine. docs/jit-recordings.md describes the format.
 *
 * perf's own means each need a flag or an installation on the reader's side: `perf archive` fills
 * ~/.debug, and --symfs switches the kernel's symbols off. A pack needs neither. Its recording
 * names each file by a relative path, and has the form of a directory, in which perf looks for the
 * kernel's symbols by itself.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* The length of a suffix such as ".tar.gz" that asks for an archive; 0 for a directory's name. */
size_t pack_archive_suffix_length(const char *output);

/*
 * Creates `output`, whole or not at all, unless that name is taken. Returns how many files could
 * not be packed, after a message for each; or a negative errno. Changes the working directory.
 */
int pack_create(const char *input, const char *output, struct error *error);
