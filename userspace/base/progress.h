/* One line on a terminal that says how far some work has come, once it has taken a second. */
#pragma once

#include <stdint.h>

#include "base/macros.h"

struct progress {
	uint64_t started_ns;
	uint64_t shown_ns; /* 0 while the line is not on the screen */
};

struct progress progress_begin(void);
/* Cheap enough to call for each item. */
void progress_show(struct progress *progress, const char *format, ...) _printf_(2);
/* Wipes the line. */
void progress_end(struct progress *progress);
