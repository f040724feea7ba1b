/*
 * A place: where one process's libgcov would put a module's files. It depends on variables such as
 * GCOV_PREFIX, and on the process's directory and mounts. Processes that agree have equal places.
 */
#pragma once

#include "toolchain/gcov/module.h"

#define GCOV_MAX_ENVIRONMENT_BYTES (64 << 10)

/* Only what the paths depend on, as "NAME=value" strings. The process id goes by the name "%p". */
struct gcov_place {
	struct buffer settings;
	struct mounts *mounts; /* that the paths are in; held, and NULL for the agent's own */
};

/* For struct toolchain. */
extern const char *const gcov_place_variables[];

/*
 * `environment` is the run of strings from the runtime's note; without one, `variables` has the
 * values of gcov_place_variables, or is NULL, and `directory`, unless NULL, is the true working
 * directory. Replaces the settings of `place`. 0 or -ENOMEM.
 */
int gcov_place_set(struct gcov_place *place, const struct gcov_module *module,
		   struct cursor environment, const char *const *variables, const char *directory,
		   int pid);
/* Makes `place` the one that puts every file straight into the folder of `path`. 0 or -ENOMEM. */
int gcov_place_set_beside(struct gcov_place *place, const char *path);
void gcov_place_set_mounts(struct gcov_place *place, struct mounts *mounts);
int gcov_place_copy(struct gcov_place *copy, const struct gcov_place *place);
void gcov_place_deinit(struct gcov_place *place);
bool gcov_place_equals(const struct gcov_place *a, const struct gcov_place *b);

/* The absolute path, to free(), by which the process names a file. Errors as below. */
int gcov_place_name(const struct gcov_place *place, const char *compiled_path, char **out,
		    struct error *error);
/*
 * Makes the agent's absolute path, to free(), of a file. -ENOENT when it depends on something
 * unknown, or lies where the agent cannot reach.
 */
int gcov_place_resolve(const struct gcov_place *place, const char *compiled_path, char **out,
		       struct error *error);
