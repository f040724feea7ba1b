/* `profkeep who`: which labels reached a function or a line. */
#pragma once

#include <stdio.h>

#include "report/module_set.h"

/*
 * Prints the labels that reached `place`, sorted, one on each line, and returns how many there are.
 * `place` is FILE:LINE, FUNCTION or FILE:FUNCTION. -ENOENT when no module has that place.
 */
int query_print_labels(const struct run_dirs *dirs, struct module_set *modules, const char *place,
		       FILE *out, struct error *error);
