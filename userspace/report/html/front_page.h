/* The HTML report's index.html: totals, lost counts, the tree of files, and the processes. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Prints the page of a `struct site`. For site_write(). */
bool front_page_print(const void *site, FILE *out);
