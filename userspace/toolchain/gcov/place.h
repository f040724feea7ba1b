/*
 * A place: where one process's libgcov would put a module's files. It depends on variables such as
 * GCOV_PREFIX, and on the process's directory and mounts. Processes that agree have equal places.
 */
#pragma once

#include "toolchain/gcov/module.h"

#define GCOV_MAX_ENVIRONMENT_BYTES (64 << 10)

/*
 * `settings` holds only what the paths depend on, as "NAME=value" strings. The process id goes by
 * the name "%p".
 */
struct gcov_place {
	struct buffer settings;
	struct mounts *mounts; /* a reference to the process's mounts; NULL for the agent's own */
	bool has_no_patterns;  /* clang's runtime takes a percent sign as it is */
};

/* For struct toolchain. */
extern const char *const gcov_place_variables[];

/*
 * Replaces the settings of `place` with those of a process. Returns 0 or -ENOMEM.
 *
 * `environment` holds the strings from the note of profkeep's runtime (see sample.h). If it is
 * empty, the values of gcov_place_variables come from `variables`, which may be NULL. `directory`
 * is the true working directory, and overrides PWD unless it is NULL.
 */
int gcov_place_set(struct gcov_place *place, const struct gcov_module *module,
		   struct cursor environment, const char *const *variables, const char *directory,
		   int pid);
/* Sets `place` so that every file goes straight into the folder of `path`. 0 or -ENOMEM. */
int gcov_place_set_beside(struct gcov_place *place, const char *path);
void gcov_place_set_mounts(struct gcov_place *place, struct mounts *mounts);
int gcov_place_copy(struct gcov_place *copy, const struct gcov_place *place);
void gcov_place_deinit(struct gcov_place *place);
bool gcov_place_equals(const struct gcov_place *a, const struct gcov_place *b);

/*
 * Makes the absolute path by which the process names an object's file; the caller frees it. -ENOENT
 * when the path depends on something unknown.
 */
int gcov_place_name(const struct gcov_place *place, const char *compiled_path, char **out,
		    struct error *error);
/*
 * As gcov_place_name(), but makes the path by which the agent reaches that file. -ENOENT also when
 * the file lies where the agent cannot reach.
 */
int gcov_place_resolve(const struct gcov_place *place, const char *compiled_path, char **out,
		       struct error *error);
