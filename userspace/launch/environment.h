/* Undoing what sudo did to the environment, for a command that runs as an ordinary user. */
#pragma once

#include "base/rights.h"

#define ENVIRONMENT_MAX_BYTES (8 << 20)

/*
 * Sets HOME, USER and LOGNAME in this process to those of `user`, and adds the PATH that the user
 * had before sudo. Does nothing if the process already belongs to `user`. 0 or -ENOMEM.
 */
int environment_restore_for(const struct user *user);
