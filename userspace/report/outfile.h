/* A file that the user asked for. It is built in memory, so a failure leaves the old one whole. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/* "-" is standard output. Anything but a regular file, such as a link or a pipe, is written
 * through. */
int outfile_store(const char *path, const void *data, size_t size, struct error *error);

/* The same for what `print` prints; that returns false when out of memory. */
int outfile_print(const char *path, bool (*print)(const void *context, FILE *out),
		  const void *context, struct error *error);
