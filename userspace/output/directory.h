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
/* Removes the files of a run, except run.json; with `keep_results`, only its leftovers. */
int directory_clear(int dir_fd, bool keep_results, struct error *error);

/*
 * The one reader of run.json. `path` names the directory in messages. -ENOENT if the file is
 * missing, -ENOTSUP if its format is newer, and -EBADMSG if it is not JSON or lacks its "format" or
 * its "modules".
 */
int directory_read_run(int dir_fd, const char *path, json_object **run, struct error *error);
