/*
 * The user's state folder, which holds the wrappers and the build log. It outlives each run and
 * each output directory. Builds execute what lies there, so no other user may be able to change it.
 */
#pragma once

#include "base/error.h"

/*
 * Finds the folder, and makes it if need be: `profkeep` in $XDG_STATE_HOME or ~/.local/state, or
 * /tmp/profkeep-UID for a user without a usable home. Sets *path to its real path, to free().
 */
int state_find(char **path, struct error *error);
