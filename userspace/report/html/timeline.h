/* The process tree of one run, as a part of the front page. */
#pragma once

#include <stdio.h>

#include "report/processes.h"

/* Returns false when out of memory. */
bool timeline_print(const struct processes *processes, FILE *out);
