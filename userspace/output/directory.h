/* Claiming the output directory, and clearing what an earlier run left in it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define RUN_FILE "run.json"
#define RUN_FORMAT 1
/* objects/store.h writes these two after a run. */
#define NEVER_RUN_FILE "never-run.json"
#define NEVER_RUN_FOLDER "never-run"
#define RUN_MAX_BYTES (1L << 30)
#define RUN_ORIGINS_KEY "origins" /* see merge/shards.h */
#define SOCKET_FILE "agent.sock"

/*
 * Creates the directory if need be, and returns a descriptor that keeps it locked, or a negative
 * errno. Sets *earlier to the directory's run.json, if there is one. Refuses a directory that has
 * no run.json but has files that a run would remove, since those files are not profkeep's.
 */
int directory_open(const char *path, json_object **earlier, struct error *error);
/*
 * Removes an earlier run's files, except run.json. With `keep_results`, removes only the leftovers:
 * working files, such as half-written output.
 */
int directory_clear(int dir_fd, bool keep_results, struct error *error);
/* Removes base/kept.h's folder. What this cannot remove, the next run does. */
void directory_remove_kept(int dir_fd);

/*
 * Reads a JSON file of the directory that has a "format" of at most `newest`. `path` names the
 * directory in messages. Sets *out to NULL if there is no such file.
 */
int directory_read_json(int dir_fd, const char *path, const char *name, unsigned newest,
			json_object **out, struct error *error);
/* Sets `error` for a failure, with `code`, to take in that file's content. Returns `code`. */
int directory_explain(int code, const char *path, const char *name, struct error *error);

/*
 * The one reader of run.json. `path` names the directory in messages. -ENOENT if the file is
 * missing, -ENOTSUP if its format is newer, and -EBADMSG if it is not JSON or lacks its "format" or
 * its "modules".
 */
int directory_read_run(int dir_fd, const char *path, json_object **run, struct error *error);
