/* An output directory, opened for reading. docs/output.md has its formats. */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct run_dir {
	const char *name; /* as the user gave it */
	char *path;	  /* absolute */
	int fd;
	json_object *json; /* run.json */
};

struct run_dirs {
	struct run_dir *items;
	size_t count;
};

/*
 * Opens and checks each named directory. A directory that is named twice is opened once. Fails,
 * with the reason, for a directory that is missing, half-written or of a newer format.
 */
int run_dirs_init(struct run_dirs *dirs, char *const *names, size_t count, struct error *error);
void run_dirs_deinit(struct run_dirs *dirs);

/* Sets the MODULE_ID_BYTES of `id` from an item of "modules". */
void run_dir_module_id(json_object *entry, uint8_t *id);
/* The value of a boolean in run.json, such as "complete". False when the key is absent. */
bool run_dir_flag(const struct run_dir *dir, const char *key);
/* The reason that a run is incomplete, if its list of losses does not give it; otherwise NULL. */
const char *run_dir_unlisted_gap(const struct run_dir *dir);
/* Tells the user of each run that is incomplete, and why. Returns whether all are complete. */
bool run_dirs_warn(const struct run_dirs *dirs);
/* Tells the user of each run whose labels lack some counts that its totals have. True if none does.
 */
bool run_dirs_warn_of_labels(const struct run_dirs *dirs);

/* -ENOTSUP, with the advice to upgrade, when `object` has a newer "format" than is known. */
int run_dir_check_format(const struct run_dir *dir, const char *file, json_object *object,
			 struct error *error);
