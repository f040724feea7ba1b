/* One line on a terminal that says how far some work has come, once it has taken a second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

struct progress {
	uint64_t started_ns;
	uint64_t due_ns; /* when it was last due to be shown */
	bool is_shown;
};

struct progress progress_begin(void);
/* For a stage of a command. Stages share one start, so that a series of short stages shows too. */
struct progress progress_continue(void);
/* Cheap enough to call for each item. */
void progress_show(struct progress *progress, const char *format, ...) _printf_(2);
/* Shows `what`, with the percentage done and the seconds that have passed. */
void progress_show_share(struct progress *progress, const char *what, uint64_t done,
			 uint64_t total);
/* Wipes the line. */
void progress_end(struct progress *progress);
