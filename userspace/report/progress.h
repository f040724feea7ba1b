/* One line on a terminal that says how far some work has come, once the command has taken a second.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	const char *what; /* "reading labels" */
	uint64_t total;
	uint64_t shown_ns; /* 0 while the line is not on the screen */
};

/* Cheap enough to call for each item. */
void progress_update(struct progress *progress, uint64_t done);
/* Wipes the line. */
void progress_deinit(struct progress *progress);
