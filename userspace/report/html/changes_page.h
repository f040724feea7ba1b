/* The HTML report's changes.html: the diff of --diff, and the gains and losses of --base. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Prints the page of a `struct site`. For site_write(). */
bool changes_page_print(const void *site, FILE *out);
