/*
 * The small programs with which a build system tries out the compiler. They are built as they would
 * be without profkeep, so that they give the same answers and never appear in a report.
 */
#pragma once

#include <stdbool.h>

/* Whether a file, by its absolute path, belongs to a trial that runs in this directory. */
bool trial_has_path(const char *path);
/* Whether this process was started by a script named configure. */
bool trial_is_by_configure(void);
