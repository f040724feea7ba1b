/* Claiming the output directory, and clearing what an earlier run left in it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define RUN_FILE "run.json"
#define RUN_FORMAT 1
#define SOCKET_FILE "agent.sock"

/*
 * Creates and locks the directory, for as long as the descriptor that it returns is open. *earlier
 * is its run.json, or NULL when it is new.
 */
int directory_open(const char *path, json_object **earlier, struct error *error);
/* Removes the files of a run, except run.json; with `keep_counts`, only its leftovers. */
int directory_clear(int dir_fd, bool keep_counts, struct error *error);

/* Reads run.json, and refuses one that is damaged or of a newer format. -ENOENT if there is none.
 */
int directory_read_run(int dir_fd, const char *path, json_object **run, struct error *error);
