/*
 * Without BPF, an unlinked program's counts are only in the file that it wrote itself. A report
 * needs the program's line tables to read that file, so the run stores those too.
 */
#pragma once

#include "collect/catalog.h"

/*
 * Starts to track each unlinked module that wrote one of the `files` in the output directory, if
 * its binary is still there. The profile that the agent writes for such a module stays all zeros,
 * so that nothing is counted twice.
 */
void stock_modules_track(struct catalog *catalog, int dir_fd, json_object *files);
