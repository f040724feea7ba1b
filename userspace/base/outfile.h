/*
 * Writes a file that the user asked for. The content is built in memory first, so a failure leaves
 * the old file whole.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/*
 * The path "-" is standard output. A regular file is replaced atomically. Anything else, such as a
 * symbolic link or a pipe, is opened and written to.
 */
int outfile_store(const char *path, const void *data, size_t size, struct error *error);

/* Stores what `print` prints, like outfile_store(). `print` returns false when out of memory. */
int outfile_print(const char *path, bool (*print)(const void *context, FILE *out),
		  const void *context, struct error *error);
