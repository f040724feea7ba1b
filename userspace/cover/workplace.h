/* Which project a command is about. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Both are real, absolute paths. */
struct workplace {
	/* Where the command works: what `make -C` and its like name, or the working directory. */
	char *work;
	/*
	 * The folder whose built files belong in the report: the one in which `profkeep env` ran,
	 * or the working directory if that is a project's, or else `work`.
	 */
	char *project;
};

/* Call workplace_deinit() after a failure too. */
int workplace_init(struct workplace *place, char *const *command, struct error *error);
void workplace_deinit(struct workplace *place);

/* Whether the command is a build system's first step, which is not expected to build anything. */
bool command_only_configures(char *const *command);
